<?php

namespace AgentBundles;

use DataMachine\Abilities\Flow\DeleteFlowAbility;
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
    private Removed $removed;

    public function __construct(private readonly Agent $agent)
    {
        $this->table = new FlowTable();
        $this->removed = new Removed($agent);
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
            $files["flows/$slug.json"] = $this->document($slug, $row);
            $files += self::folder($row)->notes("memory/flows/$slug/");
            $files += self::filesFolder($row)->notes("memory/flows/$slug/files/");
        }
        return $files;
    }

    /** @param array<string, mixed> $row */
    public function document(string $slug, array $row): string
    {
        $document = new AgentBundleFlowFile(
            $slug,
            $row['flow_name'],
            $this->pipelineSlug($row),
            self::scheduleOf($row)->written(),
            $row['scheduling_config']['max_items'] ?? [],
            array_map(self::portableStep(...), array_values(Steps::of($row['flow_config']))),
            $row['scheduling_config']['run_artifacts'] ?? [],
        );
        return BundleSchema::encode_json(PromptFiles::named($document->to_array(), $this->agent, "flows/$slug.json"));
    }

    /** @param array<string, mixed> $row */
    public static function scheduleOf(array $row): Schedule
    {
        return new Schedule((int) $row['flow_id'], $row['scheduling_config']);
    }

    public function push(Push $push): void
    {
        $notes = $push->changedFiles('memory/flows/');
        // A flow's folder cannot be found once the flow is gone or renamed.
        foreach (array_diff($notes, array_keys($push->files)) as $file) {
            $push->attempt($file, fn () => $this->writeNote($push, $file));
        }
        foreach (Renames::find($push, 'flows', $this->pull(), $this->removed) as $from => $to) {
            $row = $this->rows()[$from];
            Push::check($this->table->update_flow((int) $row['flow_id'], ['portable_slug' => $to]));
            if (self::scheduleOf($row)->isPaused()) {
                $push->warnings[] = "the flow $from is now $to, and stays paused";
            }
        }
        foreach (Steps::changedDocuments($push, 'flows/') as $file) {
            $slug = basename($file, '.json');
            if (isset($push->files[$file])) {
                $push->attempt(Steps::withPromptFiles($push, $file), fn () => $this->write($push, $file));
            } elseif (isset($this->rows()[$slug])) {
                $push->attempt($file, fn () => $this->remove($slug));
            }
        }
        foreach (array_intersect($notes, array_keys($push->files)) as $file) {
            $push->attempt($file, fn () => $this->writeNote($push, $file));
        }
    }

    /** What a bundle holds of its steps comes back with a rollback, and may have credentials, so that is not kept. */
    private function remove(string $slug): void
    {
        $row = $this->rows()[$slug];
        $siteOnly = fn (array $step): array => array_diff_key($step, array_flip(self::PORTABLE));
        $row['flow_config'] = Steps::replace($row['flow_config'], array_map($siteOnly, Steps::of($row['flow_config'])));
        $this->removed->set('flows', $slug, $row);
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

    private function write(Push $push, string $file): void
    {
        $sources = [];
        $written = PromptFiles::readIn($push->document($file), $push, $sources);
        $flow = AgentBundleFlowFile::from_array($written)->to_array();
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
        if (self::scheduleOf($row)->written() !== $flow['schedule']) {
            self::scheduleOf($row)->change($flow['schedule']);
        }
        // As the importer has it, a flow with no `run_artifacts` gets those of the manifest.
        $inherited = $this->agent->config['datamachine_bundle'];
        $settings = ['max_items' => $flow['max_items']];
        $settings += array_intersect_key($flow + $inherited, ['run_artifacts' => true]);
        $removed = isset($settings['run_artifacts']) ? [] : ['run_artifacts'];
        Push::check($this->table->update_flow_scheduling_metadata((int) $row['flow_id'], $settings, $removed));
        PromptFiles::note($this->agent, $file, $sources);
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
        $earlier = $this->removed->all('flows')[$flow['slug']]['pipeline_id'] ?? null;
        if ($earlier == $pipeline['pipeline_id'] && $this->removed->restore('flows', $flow['slug'])) {
            self::scheduleOf($this->rows()[$flow['slug']])->apply();
            return $this->rows()[$flow['slug']];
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

    private function writeNote(Push $push, string $file): void
    {
        [, , $slug, $name] = explode('/', $file, 4) + [3 => ''];
        $row = $this->rows()[$slug] ?? null;
        if ($row === null && isset($push->files[$file])) {
            throw new \RuntimeException("the agent has no flow $slug");
        }
        if ($row !== null && str_starts_with($name, 'files/')) {
            self::filesFolder($row)->store(substr($name, strlen('files/')), $push, $file);
        } elseif ($row !== null) {
            self::folder($row)->store($name, $push, $file);
        }
    }
}
