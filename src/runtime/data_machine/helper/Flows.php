<?php

namespace AgentBundles;

use DataMachine\Abilities\Flow\DeleteFlowAbility;
use DataMachine\Api\Flows\FlowScheduling;
use DataMachine\Core\Database\Flows\Flows as FlowTable;
use DataMachine\Core\Database\Pipelines\Pipelines as PipelineTable;
use DataMachine\Core\FilesRepository\DirectoryManager;
use DataMachine\Engine\Bundle\AgentBundleFlowFile;
use DataMachine\Engine\Bundle\BundleSchema;
use DataMachine\Engine\Bundle\PortableSlug;

/** flows/ and memory/flows/. */
final class Flows
{
    /** The fields of a step that a bundle holds. Any other is the site's own, and stays. */
    private const PORTABLE = [
        'step_type', 'handler_slugs', 'handler_configs', 'flow_step_settings', 'enabled_tools', 'disabled_tools',
        'prompt_queue', 'config_patch_queue', 'queue_mode', 'completion_assertions', 'tool_runtime_rules', 'enabled',
    ];

    private FlowTable $table;

    public function __construct(private readonly Agent $agent)
    {
        $this->table = new FlowTable();
    }

    /** @return array<string, array<string, mixed>> */
    public function rows(): array
    {
        return Steps::bySlug($this->table->get_all_flows(null, $this->agent->id), 'flow');
    }

    /** @return array<string, string> */
    public function pull(): array
    {
        $files = [];
        foreach ($this->rows() as $slug => $row) {
            $scheduling = $row['scheduling_config'];
            $document = new AgentBundleFlowFile(
                $slug,
                $row['flow_name'],
                $this->pipelineSlug($row),
                $scheduling['interval'] ?? 'manual',
                $scheduling['max_items'] ?? [],
                array_map(self::portableStep(...), array_values(Steps::of($row['flow_config']))),
                $scheduling['run_artifacts'] ?? [],
            );
            $files["flows/$slug.json"] = BundleSchema::encode_json($document->to_array());
            $files += self::folder($row)->notes("memory/flows/$slug/");
            $files += self::filesFolder($row)->notes("memory/flows/$slug/files/");
        }
        return $files;
    }

    public function push(Push $push): void
    {
        foreach ($push->changedFiles('memory/flows/') as $file) {
            // A flow's folder cannot be found once the flow is gone.
            if (!isset($push->files[$file])) {
                $push->attempt($file, fn () => $this->writeNote($file, null));
            }
        }
        foreach (Steps::changedDocuments($push, 'flows/') as $file) {
            $row = $this->rows()[basename($file, '.json')] ?? null;
            if (isset($push->files[$file])) {
                $push->attempt($file, fn () => $this->write(self::loaded($push, $file)));
            } elseif ($row !== null) {
                $push->attempt($file, fn () => self::remove($row));
            }
        }
        foreach ($push->changedFiles('memory/flows/') as $file) {
            if (isset($push->files[$file])) {
                $push->attempt($file, fn () => $this->writeNote($file, $push->files[$file]));
            }
        }
    }

    /** @param array<string, mixed> $row */
    public static function remove(array $row): void
    {
        Push::check((new DeleteFlowAbility())->execute(['flow_id' => $row['flow_id']]));
    }

    /** @param array<string, mixed> $row */
    private static function folder(array $row): Folder
    {
        return new Folder((new DirectoryManager())->get_flow_directory($row['pipeline_id'], $row['flow_id']));
    }

    /** @param array<string, mixed> $row */
    private static function filesFolder(array $row): Folder
    {
        return new Folder((new DirectoryManager())->get_flow_files_directory($row['pipeline_id'], $row['flow_id']));
    }

    /**
     * @param array<string, mixed> $step
     * @return array<string, mixed>
     */
    private static function portableStep(array $step): array
    {
        $portable = array_intersect_key($step, array_flip(self::PORTABLE));
        return ['step_position' => $step['execution_order']] + $portable + ['handler_configs' => []];
    }

    /** @param array<string, mixed> $flow A row, whose pipeline may be another agent's. */
    private function pipelineSlug(array $flow): string
    {
        foreach ((new Pipelines($this->agent))->rows() as $slug => $pipeline) {
            if ((int) $pipeline['pipeline_id'] === (int) $flow['pipeline_id']) {
                return $slug;
            }
        }
        $pipeline = (new PipelineTable())->get_pipeline((int) $flow['pipeline_id']);
        return PortableSlug::normalize($pipeline['pipeline_name'] ?? '', 'pipeline');
    }

    /** @return array<string, mixed> The flow with its prompt files read in. */
    private static function loaded(Push $push, string $file): array
    {
        $slug = PortableSlug::normalize($push->document($file)['slug'], 'flow');
        $flows = array_filter($push->bundle->flows(), fn (AgentBundleFlowFile $flow): bool => $flow->slug() === $slug);
        return reset($flows)->to_array();
    }

    /** @param array<string, mixed> $flow */
    private function write(array $flow): void
    {
        $row = $this->rows()[$flow['slug']] ?? $this->create($flow);
        if ($this->pipelineSlug($row) !== $flow['pipeline_slug']) {
            throw new \RuntimeException('Data Machine cannot move a flow to another pipeline; give it a new slug');
        }
        $pipeline = (new PipelineTable())->get_pipeline((int) $row['pipeline_id']);
        $ids = array_column(Steps::of($pipeline['pipeline_config'] ?? []), 'pipeline_step_id', 'execution_order');
        $present = Steps::of($row['flow_config']);
        $steps = [];
        foreach ($flow['steps'] as $step) {
            $position = $step['step_position'];
            $pipelineStep = $ids[$position] ?? throw new \RuntimeException("its pipeline has no step $position");
            $id = "{$pipelineStep}_{$row['flow_id']}";
            $place = [
                'flow_step_id' => $id,
                'pipeline_step_id' => $pipelineStep,
                'pipeline_id' => (int) $row['pipeline_id'],
                'flow_id' => (int) $row['flow_id'],
                'execution_order' => $position,
            ];
            $portable = array_intersect_key($step, array_flip(self::PORTABLE));
            $steps[$id] = $place + $portable + array_diff_key($present[$id] ?? [], array_flip(self::PORTABLE));
        }
        Push::check($this->table->update_flow((int) $row['flow_id'], [
            'flow_name' => $flow['name'],
            'flow_config' => Steps::replace($row['flow_config'], $steps),
            'portable_slug' => $flow['slug'],
        ]));
        $this->schedule((int) $row['flow_id'], $row['scheduling_config'], $flow);
    }

    /**
     * @param array<string, mixed> $present
     * @param array<string, mixed> $flow
     */
    private function schedule(int $id, array $present, array $flow): void
    {
        $interval = $present['interval'] ?? 'manual';
        if ($interval !== $flow['schedule']) {
            $isPaused = $interval !== 'manual' && ($present['enabled'] ?? true) === false;
            $wanted = ['interval' => $flow['schedule'], 'enabled' => $flow['schedule'] !== 'manual' && !$isPaused];
            Push::check(FlowScheduling::handle_scheduling_update($id, $wanted + $present));
        }
        $settings = array_intersect_key($flow, ['max_items' => true, 'run_artifacts' => true]);
        $removed = isset($flow['run_artifacts']) ? [] : ['run_artifacts'];
        Push::check($this->table->update_flow_scheduling_metadata($id, $settings, $removed));
    }

    /**
     * @param array<string, mixed> $flow
     * @return array<string, mixed>
     */
    private function create(array $flow): array
    {
        $pipeline = (new Pipelines($this->agent))->rows()[$flow['pipeline_slug']] ?? null;
        if ($pipeline === null) {
            throw new \RuntimeException("the agent has no pipeline {$flow['pipeline_slug']}");
        }
        $id = $this->table->create_flow([
            'pipeline_id' => (int) $pipeline['pipeline_id'],
            'flow_name' => $flow['name'],
            'flow_config' => [],
            'scheduling_config' => ['interval' => 'manual', 'enabled' => false],
            'portable_slug' => $flow['slug'],
            'agent_id' => $this->agent->id,
            'user_id' => $this->agent->owner,
        ]);
        Push::check($id);
        return $this->table->get_flow($id);
    }

    private function writeNote(string $file, ?string $content): void
    {
        [, , $slug, $name] = explode('/', $file, 4) + [3 => ''];
        $row = $this->rows()[$slug] ?? null;
        if ($row === null && $content !== null) {
            throw new \RuntimeException("the agent has no flow $slug");
        }
        if ($row !== null && str_starts_with($name, 'files/')) {
            self::filesFolder($row)->write(substr($name, strlen('files/')), $content);
        } elseif ($row !== null) {
            self::folder($row)->write($name, $content);
        }
    }
}
