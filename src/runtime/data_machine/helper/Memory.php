<?php

namespace AgentBundles;

use DataMachine\Core\FilesRepository\AgentMemory;
use DataMachine\Engine\AI\MemoryFileRegistry;

/** memory/agent/ and memory/USER.md, through Data Machine's memory store, which need not be a disk. */
final class Memory
{
    private const FOLDER = 'memory/agent/';
    private const USER_FILE = 'memory/USER.md';
    /** A store cannot list its folders, so these are asked for, with whatever others the disk has. */
    private const SUBFOLDERS = ['daily', 'contexts'];
    /** What an agent writes as it runs. */
    private const LEARNED = '#^(MEMORY\.md$|WAKE\.md$|daily/)#';

    public function __construct(private readonly Agent $agent)
    {
    }

    /** @return array<string, string> */
    public function pull(): array
    {
        $files = [];
        foreach ($this->agentFiles() as $name => $content) {
            $files[self::FOLDER . $name] = $content;
        }
        return $files;
    }

    public function push(Push $push): void
    {
        foreach ($push->changedFiles(self::FOLDER) as $file) {
            $name = substr($file, strlen(self::FOLDER));
            $push->attempt($file, function () use ($push, $file, $name): void {
                $push->checkUnedited($file, $this->read($name));
                $this->write($name, $push->files[$file] ?? null);
            });
        }
        if ($push->changes(self::USER_FILE)) {
            $push->attempt(self::USER_FILE, fn () => $this->seedUserFile($push));
        }
    }

    /** @return array<string, string> It is part of the manifest, which must not change with each day's notes. */
    public function ofSubagent(): array
    {
        $files = [];
        if ($this->agent->isFromRecords) {
            foreach ((new Records($this->agent))->ofType('memory') as $file => $record) {
                $files[substr($file, strlen(self::FOLDER))] = Records::content($record);
            }
            return $files;
        }
        $isKept = fn (string $name): bool => !str_starts_with($name, 'daily/');
        return array_filter($this->agentFiles(), $isKept, ARRAY_FILTER_USE_KEY);
    }

    /** @return array<string, string> */
    private function agentFiles(): array
    {
        $layer = MemoryFileRegistry::LAYER_AGENT;
        $folders = array_unique([...self::SUBFOLDERS, ...$this->agent->folder()->names()]);
        $entries = AgentMemory::list_layer($layer, $this->agent->owner, $this->agent->id);
        foreach (array_diff($folders, Agent::ARTIFACT_KINDS) as $folder) {
            array_push($entries, ...AgentMemory::list_subtree($layer, $this->agent->owner, $this->agent->id, $folder));
        }
        $files = [];
        foreach ($entries as $entry) {
            $files[$entry->filename] = $this->read($entry->filename);
        }
        return array_filter($files, 'is_string');
    }

    /** The store calls a file that it cannot read empty or absent, so the disk is asked about those. */
    private function read(string $name): ?string
    {
        $stored = $this->open($name)->read();
        if ($stored->exists && $stored->content !== '') {
            return $stored->content;
        }
        return $this->agent->folder()->read($name) ?? ($stored->exists ? '' : null);
    }

    /**
     * Makes these its files, but leaves what it has learned.
     *
     * @param array<string, string> $files
     */
    public function replaceAgentFiles(array $files): void
    {
        $present = $this->agentFiles();
        foreach (array_keys($present + $files) as $name) {
            $isLearned = isset($present[$name]) && preg_match(self::LEARNED, $name) === 1;
            if (!$isLearned && ($present[$name] ?? null) !== ($files[$name] ?? null)) {
                $this->write($name, $files[$name] ?? null);
            }
        }
    }

    private function open(string $name): AgentMemory
    {
        return new AgentMemory($this->agent->owner, $this->agent->id, $name, MemoryFileRegistry::LAYER_AGENT);
    }

    private function write(string $name, ?string $content): void
    {
        $memory = $this->open($name);
        if ($memory->get_filename() !== $name) {
            throw new \RuntimeException("Data Machine would rename it to {$memory->get_filename()}");
        }
        if ($content !== null) {
            Push::check($memory->replace_all($content));
            $this->recordHash($name, $content);
        } elseif ($memory->exists()) {
            // Before WordPress 6.7 a deletion that worked is reported as failed.
            $memory->delete();
            Push::check(!$memory->exists());
        }
    }

    /** Data Machine refuses to load a graph of subagents whose SOUL.md is not the one that it recorded. */
    private function recordHash(string $name, string $content): void
    {
        $records = new Records($this->agent);
        if (isset($records->all()[self::FOLDER . $name])) {
            $records->put('memory', "agent/$name", self::FOLDER . $name, $content);
        }
    }

    /** USER.md belongs to the owner, and all of their agents share it, so a bundle only gives it a start. */
    private function seedUserFile(Push $push): void
    {
        $content = $push->files[self::USER_FILE] ?? null;
        $memory = new AgentMemory($this->agent->owner, $this->agent->id, 'USER.md');
        if (!$memory->exists() && $content !== null) {
            Push::check($memory->replace_all($content));
        } elseif ($memory->exists() && $memory->read()->content !== $content) {
            $push->warnings[] = self::USER_FILE . " was not delivered: the agent's owner has their own, which stays";
        }
    }
}
