<?php

namespace AgentBundles;

use DataMachine\Core\Database\BundleArtifacts\InstalledBundleArtifacts;
use DataMachine\Engine\Bundle\AgentBundleArtifactHasher;
use DataMachine\Engine\Bundle\AgentBundleArtifactState;
use DataMachine\Engine\Bundle\BundleSchema;

/** Data Machine's own records of what a bundle has installed for an agent. */
final class Records
{
    public function __construct(private readonly Agent $agent)
    {
    }

    /** @return array<string, array<string, mixed>> Those that kept their payload, by the path in the bundle. */
    public function all(): array
    {
        $records = self::select('agent_id = %d', $this->agent->id);
        return array_column($records, null, 'source_path');
    }

    /** @return array<string, array<string, mixed>> */
    public function ofType(string $type): array
    {
        return array_filter($this->all(), fn (array $record): bool => $record['artifact_type'] === $type);
    }

    /** @return array<int, mixed> By id, what the other agents have recorded for a file. */
    public function ofOtherAgents(string $file): array
    {
        $records = self::select('source_path = %s AND agent_id <> %d', $file, $this->agent->id);
        return array_column($records, 'installed_payload', 'agent_id');
    }

    public function put(string $type, string $id, string $file, mixed $payload): void
    {
        $this->remove($file);
        $release = $this->agent->config['datamachine_bundle'] ?? [];
        [$hash, $now] = [AgentBundleArtifactHasher::hash($payload), gmdate('Y-m-d H:i:s')];
        Push::check(AgentBundleArtifactState::persist_for_agent_result($this->agent->id, [[
            'bundle_slug' => $release['bundle_slug'] ?? $this->agent->slug,
            'bundle_version' => $release['bundle_version'] ?? '1',
            'artifact_type' => $type,
            'artifact_id' => $id,
            'source_path' => $file,
            'installed_hash' => $hash,
            'current_hash' => $hash,
            'installed_payload' => $payload,
            'installed_at' => $now,
            'updated_at' => $now,
        ]]));
    }

    public function remove(string $file): void
    {
        $record = $this->all()[$file] ?? null;
        if ($record !== null) {
            ['bundle_slug' => $bundle, 'artifact_type' => $type, 'artifact_id' => $id] = $record;
            Push::check((new InstalledBundleArtifacts())->delete($bundle, $type, $id, $this->agent->id));
        }
    }

    /** @param array<string, mixed> $record */
    public static function content(array $record): string
    {
        $payload = $record['installed_payload'];
        return is_array($payload) ? BundleSchema::encode_json($payload) : (string) $payload;
    }

    /**
     * Data Machine's own reader fails on the record of an extension whose plugin is switched off.
     *
     * @return list<array<string, mixed>>
     */
    private static function select(string $condition, string|int ...$values): array
    {
        global $wpdb;
        $table = $wpdb->prefix . InstalledBundleArtifacts::TABLE_NAME;
        $query = "SELECT * FROM %i WHERE installed_payload IS NOT NULL AND $condition ORDER BY updated_at";
        $records = $wpdb->get_results($wpdb->prepare($query, $table, ...$values), ARRAY_A);
        Agent::checkQuery();
        foreach ($records as $index => ['source_path' => $file, 'installed_payload' => $stored]) {
            // A text is stored as it is, and anything else as JSON.
            if (str_contains($file, '.json')) {
                $records[$index]['installed_payload'] = json_decode($stored, true) ?? $stored;
            }
        }
        return $records;
    }
}
