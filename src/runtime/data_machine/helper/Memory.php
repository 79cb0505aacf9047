<?php

namespace AgentBundles;

use DataMachine\Core\FilesRepository\AgentMemory;
use DataMachine\Engine\AI\MemoryFileRegistry;
use DataMachine\Engine\Bundle\AgentBundleArtifactHasher;
use DataMachine\Engine\Bundle\AgentBundleArtifactState;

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
            $push->attempt($file, fn () => $this->write($name, $push->files[$file] ?? null));
        }
        if ($push->changes(self::USER_FILE)) {
            $push->attempt(self::USER_FILE, fn () => $this->seedUserFile($push));
        }
    }

    /** @return array<string, string> */
    public function agentFiles(): array
    {
        $layer = MemoryFileRegistry::LAYER_AGENT;
        $entries = AgentMemory::list_layer($layer, $this->agent->owner, $this->agent->id);
        $folders = array_unique([...self::SUBFOLDERS, ...$this->agent->folder()->names()]);
        foreach (array_diff($folders, Agent::ARTIFACT_KINDS) as $folder) {
            array_push($entries, ...AgentMemory::list_subtree($layer, $this->agent->owner, $this->agent->id, $folder));
        }
        $files = [];
        foreach ($entries as $entry) {
            $stored = $this->open($entry->filename)->read();
            if ($stored->exists) {
                $files[$entry->filename] = $stored->content;
            }
        }
        return $files;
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
        $row = ['agent_id' => $this->agent->id, 'agent_config' => $this->agent->config];
        foreach (AgentBundleArtifactState::installed_for_agent($row) as $record) {
            if ($record['artifact_type'] === 'memory' && $record['artifact_id'] === "agent/$name") {
                $hash = AgentBundleArtifactHasher::hash($content);
                $update = ['installed_hash' => $hash, 'current_hash' => $hash, 'installed_payload' => $content];
                Push::check(AgentBundleArtifactState::persist_for_agent_result($this->agent->id, [$update + $record]));
            }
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
