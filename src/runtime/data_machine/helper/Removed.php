<?php

namespace AgentBundles;

/**
 * What only the site knew of the pipelines, steps and flows that a release has removed: ids, pauses and schedules.
 *
 * One that a rollback brings back gets its id again, and with that its files and its record of processed items.
 */
final class Removed
{
    public const OPTION = 'agent_bundles_removed';

    public function __construct(private readonly Agent $agent)
    {
    }

    /** @return array<string, array<string, mixed>> By slug or id. */
    public function all(string $kind): array
    {
        return get_option(self::OPTION, [])[$this->agent->id][$kind] ?? [];
    }

    /** @param ?array<string, mixed> $kept Null once it is back. */
    public function set(string $kind, string $name, ?array $kept): void
    {
        $option = get_option(self::OPTION, []);
        $option[$this->agent->id][$kind] = array_filter([$name => $kept] + $this->all($kind));
        update_option(self::OPTION, $option, false);
    }

    /**
     * Puts a row back into its table, unless another has taken its id.
     *
     * @param 'pipelines'|'flows' $kind
     */
    public function restore(string $kind, string $slug): bool
    {
        global $wpdb;
        $row = $this->all($kind)[$slug] ?? null;
        if ($row === null) {
            return false;
        }
        $this->set($kind, $slug, null);
        $encode = fn (mixed $value): mixed => is_array($value) ? wp_json_encode($value) : $value;
        $columns = array_map($encode, ['portable_slug' => $slug] + $row);
        return $wpdb->insert("{$wpdb->prefix}datamachine_$kind", $columns) !== false;
    }

    public function forget(): void
    {
        update_option(self::OPTION, array_diff_key(get_option(self::OPTION, []), [$this->agent->id => true]), false);
    }
}
