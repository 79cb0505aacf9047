<?php

namespace AgentBundles;

use DataMachine\Core\Database\Flows\Flows as FlowTable;
use DataMachine\Core\Database\Pipelines\Pipelines as PipelineTable;
use DataMachine\Core\FilesRepository\DirectoryManager;
use DataMachine\Engine\Bundle\AgentBundlePipelineFile;
use DataMachine\Engine\Bundle\BundleSchema;

/** pipelines/ and memory/pipelines/. */
final class Pipelines
{
    private PipelineTable $table;
    private Removed $removed;

    public function __construct(private readonly Agent $agent)
    {
        $this->table = new PipelineTable();
        $this->removed = new Removed($agent);
    }

    /** @return array<string, array<string, mixed>> */
    public function rows(): array
    {
        return Steps::bySlug($this->table->get_all_pipelines(null, $this->agent->id), 'pipeline');
    }

    /** @return array<string, string> */
    public function pull(): array
    {
        $files = [];
        foreach ($this->rows() as $slug => $row) {
            $files["pipelines/$slug.json"] = $this->document($slug, $row);
            $files += self::folder($row)->notes("memory/pipelines/$slug/");
        }
        return $files;
    }

    /** @param array<string, mixed> $row */
    public function document(string $slug, array $row): string
    {
        $steps = array_map(self::portableStep(...), array_values(Steps::of($row['pipeline_config'])));
        $document = new AgentBundlePipelineFile($slug, $row['pipeline_name'], $steps);
        $written = PromptFiles::named($document->to_array(), $this->agent, "pipelines/$slug.json");
        return BundleSchema::encode_json($written);
    }

    /** Adds and updates pipelines. This comes before the flows, which need their steps. */
    public function push(Push $push): void
    {
        $notes = $push->changedFiles('memory/pipelines/');
        // A pipeline's folder cannot be found by its old slug once it is renamed.
        foreach (array_diff($notes, array_keys($push->files)) as $file) {
            $push->attempt($file, fn () => $this->writeNote($push, $file));
        }
        foreach (Renames::find($push, 'pipelines', $this->pull(), $this->removed) as $from => $to) {
            $id = (int) $this->rows()[$from]['pipeline_id'];
            if ($this->flowsLeftAlone($push, $id) === []) {
                Push::check($this->table->update_pipeline($id, ['portable_slug' => $to]));
            }
        }
        foreach (Steps::changedDocuments($push, 'pipelines/') as $file) {
            if (isset($push->files[$file])) {
                $push->attempt(Steps::withPromptFiles($push, $file), fn () => $this->write($push, $file));
            }
        }
        foreach (array_intersect($notes, array_keys($push->files)) as $file) {
            $push->attempt($file, fn () => $this->writeNote($push, $file));
        }
    }

    /** Removes pipelines. This comes after the flows, since a pipeline that one still uses must stay. */
    public function pushRemovals(Push $push): void
    {
        foreach ($this->rows() as $slug => $row) {
            $file = "pipelines/$slug.json";
            if ($push->changes($file) && !isset($push->files[$file])) {
                $push->attempt($file, fn () => $this->remove($slug, $row));
            }
        }
    }

    /**
     * Its folder stays, for a rollback.
     *
     * @param array<string, mixed> $row
     */
    private function remove(string $slug, array $row): void
    {
        $flows = (new FlowTable())->get_flows_for_pipeline((int) $row['pipeline_id']);
        if ($flows !== []) {
            throw new \RuntimeException("the flow \"{$flows[0]['flow_name']}\" still uses it");
        }
        $columns = ['pipeline_id', 'user_id', 'agent_id', 'pipeline_name', 'pipeline_config'];
        $this->removed->set('pipelines', $slug, array_intersect_key($row, array_flip($columns)));
        Push::check($this->table->delete_pipeline((int) $row['pipeline_id']));
    }

    /** @param array<string, mixed> $row */
    private static function folder(array $row): Folder
    {
        return new Folder((new DirectoryManager())->get_pipeline_directory((int) $row['pipeline_id']));
    }

    /**
     * @param array<string, mixed> $step
     * @return array<string, mixed>
     */
    private static function portableStep(array $step): array
    {
        unset($step['pipeline_step_id']);
        return [
            'step_position' => $step['execution_order'],
            'step_type' => $step['step_type'] ?? '',
            'step_config' => $step,
        ];
    }

    private function write(Push $push, string $file): void
    {
        $sources = [];
        $written = PromptFiles::readIn($push->document($file), $push, $sources);
        $pipeline = AgentBundlePipelineFile::from_array($written)->to_array();
        $row = $this->rows()[$pipeline['slug']] ?? $this->create($pipeline);
        $present = Steps::of($row['pipeline_config']);
        $wanted = array_map(self::storedStep(...), $pipeline['steps']);
        $earlier = $this->removed->all("steps-{$row['pipeline_id']}");
        $ids = self::matchSteps($wanted, $present + $earlier);
        $steps = [];
        foreach ($wanted as $index => $step) {
            $id = $ids[$index] ?? $row['pipeline_id'] . '_' . wp_generate_uuid4();
            $steps[$id] = ['pipeline_step_id' => $id] + $step;
        }
        $this->checkUnused($push, (int) $row['pipeline_id'], array_keys(array_diff_key($present, $steps)));
        foreach (array_diff_key($present, $steps) + array_intersect_key($earlier, $steps) as $id => $step) {
            $this->removed->set("steps-{$row['pipeline_id']}", $id, isset($steps[$id]) ? null : $step);
        }
        Push::check($this->table->update_pipeline((int) $row['pipeline_id'], [
            'pipeline_name' => $pipeline['name'],
            'pipeline_config' => Steps::replace($row['pipeline_config'], $steps),
            'portable_slug' => $pipeline['slug'],
        ]));
        PromptFiles::note($this->agent, $file, $sources);
    }

    /**
     * @param array<string, mixed> $step
     * @return array<string, mixed>
     */
    private static function storedStep(array $step): array
    {
        return ['step_type' => $step['step_type'], 'execution_order' => $step['step_position']] + $step['step_config'];
    }

    /**
     * Finds the stored step that each wanted one continues. Data Machine remembers the items that it has processed
     * by step id, so a step with a new id would process them all again.
     *
     * @param list<array<string, mixed>> $wanted
     * @param array<string, array<string, mixed>> $present
     * @return array<int, string> By index, the id to keep.
     */
    private static function matchSteps(array $wanted, array $present): array
    {
        $ids = [];
        foreach ([self::content(...), self::label(...), self::type(...)] as $likeness) {
            foreach (array_diff_key($wanted, $ids) as $index => $step) {
                $id = array_search($likeness($step), array_map($likeness, $present));
                if ($id !== false) {
                    $ids[$index] = $id;
                    unset($present[$id]);
                }
            }
        }
        return $ids;
    }

    /**
     * @param array<string, mixed> $step
     * @return array<string, mixed>
     */
    private static function content(array $step): array
    {
        return array_diff_key($step, ['pipeline_step_id' => true, 'execution_order' => true]);
    }

    /** @param array<string, mixed> $step */
    private static function label(array $step): string
    {
        return self::type($step) . ':' . ($step['label'] ?? '');
    }

    /** @param array<string, mixed> $step */
    private static function type(array $step): string
    {
        return $step['step_type'] ?? '';
    }

    /**
     * Refuses to remove a step from under a flow that this push leaves as it is.
     *
     * @param list<string> $removed
     */
    private function checkUnused(Push $push, int $pipeline, array $removed): void
    {
        foreach ($this->flowsLeftAlone($push, $pipeline) as $flow) {
            $used = array_column(Steps::of($flow['flow_config']), 'pipeline_step_id');
            if (array_intersect($used, $removed) !== []) {
                throw new \RuntimeException("the flow \"{$flow['flow_name']}\" still uses a step that would go");
            }
        }
    }

    /** @return array<array<string, mixed>> The flows of a pipeline that this push does not write. */
    private function flowsLeftAlone(Push $push, int $pipeline): array
    {
        $isPushed = fn (string $slug): bool => $push->changes("flows/$slug.json");
        $pushed = array_filter((new Flows($this->agent))->rows(), $isPushed, ARRAY_FILTER_USE_KEY);
        $flows = array_column((new FlowTable())->get_flows_for_pipeline($pipeline), null, 'flow_id');
        return array_diff_key($flows, array_column($pushed, null, 'flow_id'));
    }

    /**
     * @param array<string, mixed> $pipeline
     * @return array<string, mixed>
     */
    private function create(array $pipeline): array
    {
        if ($this->removed->restore('pipelines', $pipeline['slug'])) {
            return $this->rows()[$pipeline['slug']];
        }
        $id = $this->table->create_pipeline([
            'pipeline_name' => $pipeline['name'],
            'pipeline_config' => [],
            'portable_slug' => $pipeline['slug'],
            'agent_id' => $this->agent->id,
            'user_id' => $this->agent->owner,
        ]);
        Push::check($id);
        return $this->table->get_pipeline($id);
    }

    private function writeNote(Push $push, string $file): void
    {
        [, , $slug, $name] = explode('/', $file, 4) + [3 => ''];
        $row = $this->rows()[$slug] ?? null;
        if ($row !== null) {
            self::folder($row)->store($name, $push, $file);
        } elseif (isset($push->files[$file])) {
            throw new \RuntimeException("the agent has no pipeline $slug");
        }
    }
}
