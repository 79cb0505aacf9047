<?php

namespace AgentBundles;

use DataMachine\Core\Database\Agents\Agents;
use DataMachine\Core\FilesRepository\DirectoryManager;

/** One row of Data Machine's table of agents, with the skills and references that its settings list. */
final class Agent
{
    /** Keys of `agent_config` in which Data Machine keeps what a bundle writes elsewhere. */
    public const BOOKKEEPING = ['datamachine_bundle', 'datamachine_subagent', 'subagents'];
    public const ARTIFACT_KINDS = ['skills', 'references'];
    /** Data Machine stores an older key under its newer name, or drops it if that is set too. */
    public const OLDER_KEYS = ['model' => 'default_model', 'provider' => 'default_provider'];
    /** The key of `datamachine_bundle` that marks an uninstalled agent, and lists the flows that were running. */
    public const SWITCHED_OFF = 'switched_off';

    /** @param array<string, mixed> $config */
    private function __construct(
        public readonly int $id,
        public readonly int $owner,
        public readonly string $slug,
        public string $label,
        public array $config,
        public readonly ?int $scope,
        public readonly bool $isFromRecords = false,
    ) {
    }

    public static function find(string $slug): ?self
    {
        return self::fromRow((new Agents())->get_by_slug(sanitize_title($slug)));
    }

    /** @param ?array<string, mixed> $row */
    public static function fromRow(?array $row): ?self
    {
        self::checkQuery();
        if ($row === null) {
            return null;
        }
        return new self(
            (int) $row['agent_id'],
            (int) $row['owner_id'],
            $row['agent_slug'],
            $row['agent_name'],
            $row['agent_config'],
            isset($row['site_scope']) ? (int) $row['site_scope'] : null,
        );
    }

    /** The agent as the database has it now. */
    public function again(): self
    {
        return self::find($this->slug) ?? throw new \RuntimeException('the agent was deleted meanwhile');
    }

    /** The agent with the settings that Data Machine's installer gave it, if it kept a record of those. */
    public function asInstalled(): ?self
    {
        $records = (new Records($this))->ofType('agent_config');
        if ($records === []) {
            return null;
        }
        $config = reset($records)['installed_payload'];
        $release = array_flip(['bundle_slug', 'bundle_version']);
        $config['datamachine_bundle'] = array_intersect_key(reset($records), $release);
        return new self($this->id, $this->owner, $this->slug, $this->label, $config, $this->scope, true);
    }

    /** @return array<string, mixed> As Data Machine describes an agent to other plugins. */
    public function row(): array
    {
        return [
            'agent_id' => $this->id,
            'agent_slug' => $this->slug,
            'agent_name' => $this->label,
            'owner_id' => $this->owner,
            'agent_config' => $this->config,
        ];
    }

    public function isOff(): bool
    {
        return isset($this->config['datamachine_bundle'][self::SWITCHED_OFF]);
    }

    /** WordPress answers a failed query with no rows, which must not pass for a deletion. */
    public static function checkQuery(): void
    {
        global $wpdb;
        if ($wpdb->last_error !== '') {
            throw new \RuntimeException("the database answered: $wpdb->last_error");
        }
    }

    public function save(): void
    {
        $columns = ['agent_name' => $this->label, 'agent_config' => $this->config];
        Push::check((new Agents())->update_agent($this->id, $columns));
    }

    public function folder(): Folder
    {
        return new Folder((new DirectoryManager())->get_agent_identity_directory($this->slug));
    }

    /** @return array<string, mixed> The settings as a bundle holds them. */
    public function settings(): array
    {
        $settings = array_diff_key($this->config, array_flip(self::BOOKKEEPING));
        $notes = $this->config['datamachine_bundle'] ?? [];
        foreach (array_intersect_key(self::OLDER_KEYS, $notes['renamed_keys'] ?? []) as $older => $newer) {
            if (isset($settings[$newer])) {
                $settings[$older] = $settings[$newer];
                unset($settings[$newer]);
            }
        }
        $isCopy = ($settings['tool_policy'] ?? null) == ($this->package()['tool_policy'] ?? null);
        if ($isCopy && !empty($notes['copies_tool_policy'])) {
            unset($settings['tool_policy']);
        }
        return $settings + ($notes['dropped_keys'] ?? []);
    }

    /**
     * Replaces the settings, and notes what becomes of the older keys, so that a pull can give them back.
     *
     * @param array<string, mixed> $settings
     */
    public function setSettings(array $settings): void
    {
        $notes = ['renamed_keys' => [], 'dropped_keys' => []];
        foreach (self::OLDER_KEYS as $older => $newer) {
            if (is_scalar($settings[$older] ?? null)) {
                $notes[empty($settings[$newer]) ? 'renamed_keys' : 'dropped_keys'][$older] = $settings[$older];
            }
        }
        $this->config = array_intersect_key($this->config, array_flip(self::BOOKKEEPING)) + $settings;
        $this->config['datamachine_bundle'] = $notes + ($this->config['datamachine_bundle'] ?? []);
    }

    /** @return array<string, mixed> Its policies, and the hashes of its skills and references. */
    public function package(): array
    {
        return $this->config['datamachine_subagent'] ?? [];
    }

    /** @return array<string, string> Its skills or its references, by path. */
    public function artifacts(string $kind): array
    {
        $files = [];
        foreach ($this->package()[$kind] ?? [] as $path => $hash) {
            $content = $this->folder()->read("$kind/$path");
            $isKnown = !$this->isFromRecords || hash('sha256', $content ?? '') === $hash;
            $files[$path] = $isKnown ? $content : null;
        }
        return array_filter($files, 'is_string');
    }

    /**
     * Replaces its skills or its references, and the hashes that Data Machine checks them against.
     *
     * @param array<string, string> $files
     */
    public function setArtifacts(string $kind, array $files): void
    {
        $present = $this->artifacts($kind);
        foreach (array_keys($present + $files) as $path) {
            if (($present[$path] ?? null) !== ($files[$path] ?? null)) {
                $this->folder()->write("$kind/$path", $files[$path] ?? null);
            }
        }
        $hashes = array_map(fn (string $content): string => hash('sha256', $content), $files);
        $this->config['datamachine_subagent'][$kind] = $hashes;
    }
}
