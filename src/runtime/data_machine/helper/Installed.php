<?php

namespace AgentBundles;

/**
 * The agent as Data Machine's own installer left it, from its records: a base for adoption.
 *
 * What it kept no record of is left out, so that a difference there is asked about and never overwritten.
 */
final class Installed
{
    public function __construct(private readonly Agent $agent)
    {
    }

    /** @return array<string, string> None for an agent that came from no bundle. */
    public function files(): array
    {
        $recorded = $this->agent->asInstalled();
        if ($recorded === null) {
            return [];
        }
        $records = new Records($this->agent);
        $files = (new Manifest($recorded))->pull()
            + (new Artifacts($this->agent))->files()
            + array_map(Records::content(...), $records->ofType('memory') + $records->ofType('prompt'));
        foreach ($records->ofType('pipeline') as $file => ['installed_payload' => $row]) {
            $files[$file] = (new Pipelines($recorded))->document($row['portable_slug'], $row);
        }
        $flows = new Flows($recorded);
        foreach ($records->ofType('flow') as $file => ['installed_payload' => $payload]) {
            $slug = $payload['portable_slug'];
            $pipeline = ['pipeline_id' => $flows->rows()[$slug]['pipeline_id'] ?? 0];
            $files[$file] = $flows->document($slug, self::flowRow($payload) + $pipeline);
        }
        return $files;
    }

    /**
     * A record keeps a flow's queues and limits apart from its steps.
     *
     * @param array<string, mixed> $payload
     * @return array<string, mixed>
     */
    private static function flowRow(array $payload): array
    {
        $overlays = $payload['runtime_overlays'] ?? [];
        foreach ($overlays['steps'] ?? [] as $id => $overlay) {
            // The steps' own ids have lost the numbers of their pipeline and flow.
            $id = preg_replace('/^\d+_|_\d+$/', '', $id);
            $payload['flow_config'][$id] = array_replace_recursive($payload['flow_config'][$id] ?? [], $overlay);
        }
        $artifacts = array_intersect_key($payload, ['run_artifacts' => true]);
        return ['flow_id' => 0, 'scheduling_config' => $artifacts + ($overlays['scheduling_config'] ?? [])] + $payload;
    }
}
