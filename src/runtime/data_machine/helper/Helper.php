<?php

namespace AgentBundles;

use DataMachine\Abilities\AgentAbilities;
use DataMachine\Core\Agents\AgentBundler;
use DataMachine\Engine\Bundle\AgentBundleDirectory;

/**
 * Answers one request of `agent` inside WordPress.
 *
 * The request comes with this program on standard input and the answer is one line of standard output, so `wp` may
 * run as another user or on another machine. Both are JSON in Base64, and so is the content of each file in them.
 */
final class Helper
{
    /** Sets the answer apart from whatever WordPress and its plugins print. */
    private const MARK = 'agent-bundles-answer:';

    public static function answer(string $encoded): void
    {
        try {
            $answer = self::handle(json_decode(base64_decode($encoded), true, flags: JSON_THROW_ON_ERROR));
        } catch (\Throwable $error) {
            $answer = ['failures' => [html_entity_decode($error->getMessage(), ENT_QUOTES)]];
        }
        $json = json_encode((object) $answer, JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE);
        echo "\n", self::MARK, base64_encode($json), "\n";
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    private static function handle(array $request): array
    {
        if (!class_exists(AgentBundler::class)) {
            throw new \RuntimeException('Data Machine is not active on this site');
        }
        $agent = Agent::find($request['slug']);
        if ($request['verb'] === 'pull') {
            $files = $agent === null ? [] : self::pull($agent);
            return ['files' => (object) array_map('base64_encode', $files)];
        }
        $files = array_map('base64_decode', $request['files']);
        if ($files === []) {
            return ['warnings' => $agent === null ? [] : self::remove($agent)];
        }
        $push = new Push(self::load($files), $files, $request['changes']);
        if ($agent === null) {
            $agent = self::create($request['slug'], $push);
            Leftovers::warnAtCreation($push);
        } else {
            Leftovers::warn($push);
        }
        self::push($agent, $push);
        return ['warnings' => $push->warnings, 'failures' => $push->failures];
    }

    /** @return array<string, string> */
    private static function pull(Agent $agent): array
    {
        return (new Manifest($agent))->pull()
            + (new Memory($agent))->pull()
            + (new Prompts($agent))->pull()
            + (new Pipelines($agent))->pull()
            + (new Flows($agent))->pull();
    }

    private static function push(Agent $agent, Push $push): void
    {
        (new Manifest($agent))->push($push);
        (new Memory($agent))->push($push);
        (new Prompts($agent))->push($push);
        (new Pipelines($agent))->push($push);
        (new Flows($agent))->push($push);
        (new Pipelines($agent))->pushRemovals($push);
    }

    /**
     * Reads the agent with Data Machine's own loader, so that nothing which it would refuse is stored.
     *
     * @param array<string, string> $files
     */
    private static function load(array $files): AgentBundleDirectory
    {
        $folder = Folder::temporary();
        try {
            foreach ($files as $path => $content) {
                $folder->write((string) $path, $content);
            }
            return AgentBundleDirectory::read($folder->path);
        } finally {
            $folder->remove();
        }
    }

    /** Data Machine's importer picks the owner, and hands other plugins their parts of the bundle. */
    private static function create(string $slug, Push $push): Agent
    {
        $manifest = $push->bundle->manifest();
        foreach ($manifest->subagents() as $subagent) {
            $present = Agent::find($subagent['slug']);
            $itsBundle = $present?->config['datamachine_bundle']['bundle_slug'] ?? null;
            if ($present !== null && $itsBundle !== $manifest->bundle_slug()) {
                throw new \RuntimeException("a subagent would replace the site's agent $present->slug");
            }
        }
        Push::check((new AgentBundler())->import_directory_object($push->bundle, $slug));
        $agent = Agent::find($slug) ?? throw new \RuntimeException('Data Machine did not create the agent');
        (new Prompts($agent))->setShipped([]);
        return $agent;
    }

    /** @return list<string> Warnings. */
    private static function remove(Agent $agent): array
    {
        $warnings = [];
        foreach ((new Manifest($agent))->subagents() as $subagent) {
            $warnings[] = "the subagent $subagent->slug stays on the site, since other agents may use it";
        }
        foreach ((new Flows($agent))->rows() as $flow) {
            Flows::remove($flow);
        }
        foreach ((new Pipelines($agent))->rows() as $pipeline) {
            Pipelines::remove($pipeline);
        }
        Push::check(AgentAbilities::deleteAgent(['agent_id' => $agent->id, 'delete_files' => true]));
        return $warnings;
    }
}
