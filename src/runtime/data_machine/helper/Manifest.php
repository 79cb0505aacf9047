<?php

namespace AgentBundles;

use DataMachine\Core\Database\Agents\Agents;
use DataMachine\Engine\Bundle\BundleSchema;

/** manifest.json, and the skills and references that it lists: the agent's row, and those of its subagents. */
final class Manifest
{
    private const POLICIES = ['tool_policy', 'skill_policy'];
    private const RELEASE = ['bundle_slug', 'bundle_version', 'source_ref', 'source_revision'];
    /** What Data Machine copies from a subagent's definition into its settings. */
    private const SUBAGENT_COPIES = ['description', 'tool_policy'];

    public function __construct(private readonly Agent $agent)
    {
    }

    /** @return array<string, string> */
    public function pull(): array
    {
        $files = [];
        $release = $this->agent->config['datamachine_bundle'] ?? [];
        $definition = self::definition($this->agent, '', $files) + ['description' => ''];
        $manifest = [
            'schema_version' => BundleSchema::VERSION,
            'bundle_slug' => $release['bundle_slug'] ?? $this->agent->slug,
            'bundle_version' => $release['bundle_version'] ?? '1',
            'exported_at' => gmdate('c', 0),
            'exported_by' => 'data-machine/' . DATAMACHINE_VERSION,
            'agent' => $definition,
            'included' => ['memory' => [], 'pipelines' => [], 'flows' => [], 'handler_auth' => 'full'],
        ];
        foreach ($this->subagents() as $subagent) {
            $manifest['subagents'][] = self::subagentDefinition($subagent, $files);
        }
        return [BundleSchema::MANIFEST_FILE => BundleSchema::encode_json($manifest)] + $files;
    }

    public function push(Push $push): void
    {
        $manifest = $push->bundle->manifest()->to_array();
        // Subagents come first, so that no row ever names one that is missing.
        if ($push->changesField(['subagents']) || $push->changedFiles('subagents/') !== []) {
            $files = [BundleSchema::MANIFEST_FILE, ...$push->changedFiles('subagents/')];
            $push->attempt($files, fn () => array_map($this->pushSubagent(...), $manifest['subagents'] ?? []));
        }
        $push->attempt(BundleSchema::MANIFEST_FILE, fn () => $this->pushAgent($push, $manifest));
        if (!$push->isNew() && $push->changesField(['agent', 'site_scope'])) {
            $this->pushScope($push, $manifest['agent']);
        }
        if (!$push->isNew() && $push->changesField(['run_artifacts'])) {
            $push->refuse(BundleSchema::MANIFEST_FILE, 'Data Machine reads it only for a new agent', ['run_artifacts']);
        }
    }

    /** @return list<Agent> Every agent that this one can reach, by slug. */
    public function subagents(): array
    {
        $found = [];
        $waiting = $this->agent->config['subagents'] ?? [];
        while ($waiting !== []) {
            $slug = array_shift($waiting);
            if ($slug !== $this->agent->slug && !array_key_exists($slug, $found)) {
                $found[$slug] = $this->agent->isFromRecords ? Agent::find($slug)?->asInstalled() : Agent::find($slug);
                $waiting = array_merge($waiting, $found[$slug]?->config['subagents'] ?? []);
            }
        }
        ksort($found, SORT_STRING);
        return array_values(array_filter($found));
    }

    /**
     * @param array<string, string> $files Gains the skills and references, below the folder.
     * @return array<string, mixed>
     */
    private static function definition(Agent $agent, string $folder, array &$files): array
    {
        $definition = ['slug' => $agent->slug, 'label' => $agent->label, 'agent_config' => $agent->settings()];
        if ($agent->isFromRecords) {
            unset($definition['label']);
        }
        $definition += array_intersect_key($agent->config, ['subagents' => true]);
        $definition += array_intersect_key($agent->package(), array_flip(self::POLICIES));
        foreach (array_intersect(Agent::ARTIFACT_KINDS, array_keys($agent->package())) as $kind) {
            $definition[$kind] = [];
            foreach ($agent->artifacts($kind) as $path => $content) {
                $files["$folder$kind/$path"] = $content;
                $definition[$kind][] = ['path' => (string) $path, 'sha256' => hash('sha256', $content)];
            }
        }
        return $definition;
    }

    /**
     * @param array<string, string> $files
     * @return array<string, mixed>
     */
    private static function subagentDefinition(Agent $subagent, array &$files): array
    {
        $definition = self::definition($subagent, "subagents/$subagent->slug/", $files);
        $definition['agent_config'] = array_diff_key($subagent->settings(), array_flip(self::SUBAGENT_COPIES));
        $definition['description'] = $subagent->config['description'] ?? '';
        $definition['tool_policy'] = $subagent->config['tool_policy'] ?? [];
        $definition['memory'] = (new Memory($subagent))->ofSubagent();
        return $definition + ['skills' => [], 'references' => [], 'subagents' => []];
    }

    /** @param array<string, mixed> $manifest */
    private function pushAgent(Push $push, array $manifest): void
    {
        $agent = $this->agent;
        $definition = $manifest['agent'];
        $enforced = $agent->config['tool_policy'] ?? null;
        $isPolicyEdited = $enforced != ($agent->package()['tool_policy'] ?? $enforced);
        $this->pushSettings($push, array_diff_key($definition['agent_config'], array_flip(Agent::BOOKKEEPING)));
        if ($push->changesField(['agent', 'label'])) {
            $agent->label = $definition['label'];
        }
        if ($push->changesField(['agent', 'subagents'])) {
            self::copy($definition, 'subagents', $agent->config);
        }
        foreach (self::POLICIES as $policy) {
            if ($push->changesField(['agent', $policy])) {
                $this->setPolicy($definition, $policy);
            }
        }
        $paths = [['agent', 'tool_policy'], ['agent', 'agent_config', 'tool_policy']];
        if (array_filter($paths, $push->changesField(...)) !== []) {
            $this->enforceToolPolicy($definition, $isPolicyEdited);
        }
        foreach (Agent::ARTIFACT_KINDS as $kind) {
            if ($push->changesField(['agent', $kind]) || $push->changedFiles("$kind/") !== []) {
                $this->setArtifacts($definition, $kind);
            }
        }
        foreach (self::RELEASE as $key) {
            $agent->config['datamachine_bundle'][$key] = $manifest[$key];
        }
        $agent->save();
    }

    /** @param array<string, mixed> $wanted */
    private function pushSettings(Push $push, array $wanted): void
    {
        // The copy of the tool policy, which a pull may hide, must stay.
        $settings = $this->agent->settings() + array_intersect_key($this->agent->config, ['tool_policy' => true]);
        foreach (array_keys($settings + $wanted) as $key) {
            if ($push->changesField(['agent', 'agent_config', $key])) {
                self::copy($wanted, $key, $settings);
            }
        }
        $this->agent->setSettings($settings);
        foreach (Agent::OLDER_KEYS as $older => $newer) {
            $isDropped = isset($this->agent->config['datamachine_bundle']['dropped_keys'][$older]);
            if ($isDropped && $push->changesField(['agent', 'agent_config', $older])) {
                $push->warnings[] = "agent_config.$older has no effect: Data Machine uses $newer, which is set too";
            }
        }
    }

    /** @param array<string, mixed> $definition */
    private function setPolicy(array $definition, string $policy): void
    {
        $config = &$this->agent->config;
        if (isset($definition[$policy])) {
            $config['datamachine_subagent'][$policy] = $definition[$policy];
        } else {
            unset($config['datamachine_subagent'][$policy]);
        }
    }

    /**
     * Data Machine enforces a copy of `agent.tool_policy` in the settings. The operator's edit of that copy stays.
     *
     * @param array<string, mixed> $definition
     */
    private function enforceToolPolicy(array $definition, bool $isEdited): void
    {
        $config = &$this->agent->config;
        $isInSettings = isset($definition['agent_config']['tool_policy']);
        if (!empty($definition['tool_policy']) && !($isEdited && $isInSettings)) {
            $config['tool_policy'] = $definition['tool_policy'];
        } elseif (!$isInSettings) {
            unset($config['tool_policy']);
        }
        $config['datamachine_bundle']['copies_tool_policy'] = !$isInSettings;
    }

    /**
     * No pull shows the scope, since its absence and null are stored alike. So the three values are compared here.
     *
     * @param array<string, mixed> $definition
     */
    private function pushScope(Push $push, array $definition): void
    {
        $keys = ['agent', 'site_scope'];
        $old = BundleSchema::normalize_agent_site_scope($push->oldValue($keys));
        $wanted = $definition['site_scope'] ?? null;
        if (in_array($this->agent->scope, [is_int($old) ? $old : null, $wanted], true)) {
            Push::check((new Agents())->update_agent($this->agent->id, ['site_scope' => $wanted]));
        } else {
            $push->refuse(BundleSchema::MANIFEST_FILE, 'the agent was given another scope on the site', $keys);
        }
    }

    /** @param array<string, mixed> $definition */
    private function setArtifacts(array $definition, string $kind): void
    {
        $this->agent->setArtifacts($kind, $definition[$kind] ?? []);
        if (!isset($definition[$kind])) {
            unset($this->agent->config['datamachine_subagent'][$kind]);
        }
    }

    /** @param array<string, mixed> $definition */
    private function pushSubagent(array $definition): void
    {
        (new Agents())->create_if_missing($definition['slug'], $definition['label'], $this->agent->owner);
        $subagent = Agent::find($definition['slug']) ?? throw new \RuntimeException('it could not be created');
        $copies = array_intersect_key($definition, array_flip([...self::SUBAGENT_COPIES, 'subagents']));
        $subagent->label = $definition['label'];
        $subagent->setSettings($definition['agent_config']);
        $subagent->config = $copies + $subagent->config;
        foreach (self::POLICIES as $policy) {
            $subagent->config['datamachine_subagent'][$policy] = $definition[$policy];
        }
        foreach (Agent::ARTIFACT_KINDS as $kind) {
            $subagent->setArtifacts($kind, $definition[$kind]);
        }
        $subagent->save();
        (new Memory($subagent))->replaceAgentFiles($definition['memory']);
    }

    /**
     * Copies a key, or its absence.
     *
     * @param array<string|int, mixed> $from
     * @param array<string|int, mixed> $to
     */
    private static function copy(array $from, string|int $key, array &$to): void
    {
        if (array_key_exists($key, $from)) {
            $to[$key] = $from[$key];
        } else {
            unset($to[$key]);
        }
    }
}
