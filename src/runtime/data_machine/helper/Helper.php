<?php

namespace AgentBundles;

use DataMachine\Core\Agents\AgentBundler;
use DataMachine\Engine\Bundle\AgentBundleCompatibility;
use DataMachine\Engine\Bundle\AgentBundleDirectory;

/**
 * Answers the requests of `agent` inside WordPress.
 *
 * They come with this program on standard input and each answer is one line of standard output, so `wp` may run as
 * another user or on another machine. Both are JSON in Base64, and so is the content of each file in them.
 */
final class Helper
{
    /** Sets an answer apart from whatever WordPress and its plugins print. */
    private const MARK = 'agent-bundles-answer:';

    /** Each answer is printed at once, so a request that kills PHP takes no earlier one with it. */
    public static function answer(string $encoded): void
    {
        $requests = json_decode(base64_decode($encoded), true, flags: JSON_THROW_ON_ERROR);
        array_map(Prompts::announce(...), $requests);
        foreach ($requests as $request) {
            try {
                $answer = self::handle($request);
            } catch (\Throwable $error) {
                $answer = ['failure' => Push::describe($error)];
            }
            $json = json_encode((object) $answer, JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE);
            echo "\n", self::MARK, base64_encode($json), "\n";
        }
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
        WebUser::become();
        Transaction::forgetCaches();
        $agent = Agent::find($request['slug']);
        if ($request['verb'] === 'push') {
            return self::push($agent, $request);
        }
        if ($agent === null) {
            return self::encoded([]);
        }
        return match ($request['verb']) {
            'pull' => self::pulled($agent),
            'installed' => self::encoded((new Installed($agent))->files()),
            'switch-off' => Transaction::run($agent, self::switchOff(...)),
            'inventory' => ['inventory' => (new Lifecycle($agent))->inventory(), 'is_off' => $agent->isOff()],
            'purge' => ['warnings' => (new Lifecycle($agent))->purge()],
        };
    }

    /** @return array<string, string> */
    private static function files(Agent $agent): array
    {
        return (new Manifest($agent))->pull()
            + (new Memory($agent))->pull()
            + (new Prompts($agent))->pull()
            + (new Artifacts($agent))->pull()
            + (new Pipelines($agent))->pull()
            + (new Flows($agent))->pull();
    }

    /**
     * @param array<string, string> $files
     * @return array<string, mixed>
     */
    private static function encoded(array $files): array
    {
        return ['files' => (object) array_map('base64_encode', $files)];
    }

    /**
     * @param array<string, string> $instead Files to show in place of the site's.
     * @return array<string, mixed>
     */
    private static function pulled(Agent $agent, array $instead = []): array
    {
        $prompts = new Prompts($agent);
        return self::encoded($instead + self::files($agent)) + [
            'is_off' => $agent->isOff(),
            'displaced' => $prompts->displaced(),
            'warnings' => $prompts->disputes(),
        ];
    }

    /** @return array<string, mixed> */
    private static function switchOff(Agent $agent): array
    {
        (new Lifecycle($agent))->switchOff();
        return self::pulled($agent);
    }

    /**
     * Stores the changes unless the site has others in the same files, and answers with a pull either way.
     *
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    private static function push(?Agent $agent, array $request): array
    {
        $isNew = $request['expected'] === [];
        if ($isNew !== ($agent === null)) {
            return ['is_stale' => true] + ($agent === null ? self::encoded([]) : self::pulled($agent));
        }
        $files = array_map('base64_decode', $request['files']);
        $push = new Push(self::load($files), $files, $request['changes'], $request['expected']);
        if ($push->changesField(['capabilities'])) {
            self::checkCapabilities($push->bundle);
        }
        $agent ??= self::create($request['slug'], $push);
        try {
            return Transaction::run($agent, fn (Agent $locked): array => self::store($locked, $push));
        } catch (Overtaken) {
            return ['is_stale' => true] + self::pulled($agent->again());
        }
    }

    /** @return array<string, mixed> */
    private static function store(Agent $agent, Push $push): array
    {
        $push->checkExpected(self::files($agent));
        (new Lifecycle($agent))->switchOn();
        // No lock covers files, so they come as soon after the check as they can.
        (new Memory($agent))->push($push);
        (new Manifest($agent))->push($push);
        $agent = $agent->again();
        $beneathEdits = (new Prompts($agent))->push($push);
        (new Artifacts($agent))->push($push);
        (new Pipelines($agent))->push($push);
        (new Flows($agent))->push($push);
        (new Pipelines($agent))->pushRemovals($push);
        $report = ['warnings' => $push->warnings, 'refused' => $push->refused, 'written' => $push->written()];
        return $report + self::pulled($agent->again(), $beneathEdits);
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

    private static function checkCapabilities(AgentBundleDirectory $bundle): void
    {
        $lacking = array_diff($bundle->manifest()->capabilities(), AgentBundleCompatibility::host_capabilities());
        if ($lacking !== []) {
            throw new \RuntimeException('the release needs what this site lacks: ' . implode(', ', $lacking));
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
        // The importer would put these prompts over those of other agents.
        $bundle = self::load(array_diff_key($push->files, array_flip($push->changedFiles(Prompts::FOLDER))));
        Push::check((new AgentBundler())->import_directory_object($bundle, $slug));
        $agent = Agent::find($slug) ?? throw new \RuntimeException('Data Machine did not create the agent');
        (new Prompts($agent))->setShipped([]);
        return $agent;
    }
}
