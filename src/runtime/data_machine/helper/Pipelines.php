<?php

namespace AgentBundles;

use DataMachine\Abilities\Pipeline\DeletePipelineAbility;
use DataMachine\Core\Database\Flows\Flows as FlowTable;
use DataMachine\Core\Database\Pipelines\Pipelines as PipelineTable;
use DataMachine\Core\FilesRepository\DirectoryManager;
use DataMachine\Engine\Bundle\AgentBundlePipelineFile;
use DataMachine\Engine\Bundle\BundleSchema;

/** pipelines/ and memory/pipelines/. */
final class Pipelines
{
    private PipelineTable $table;

    public function __construct(private readonly Agent $agent)
    {
        $this->table = new PipelineTable();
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
            $steps = array_map(self::portableStep(...), array_values(Steps::of($row['pipeline_config'])));
            $document = new AgentBundlePipelineFile($slug, $row['pipeline_name'], $steps);
            $files["pipelines/$slug.json"] = BundleSchema::encode_json($document->to_array());
            $files += self::folder($row)->notes("memory/pipelines/$slug/");
        }
        return $files;
    }

    /** Adds and updates pipelines. This comes before the flows, which need their steps. */
    public function push(Push $push): void
    {
        foreach (Steps::changedDocuments($push, 'pipelines/') as $file) {
            if (isset($push->files[$file])) {
                $push->attempt($file, fn () => $this->write($push, $file));
            }
        }
        foreach ($push->changedFiles('memory/pipelines/') as $file) {
            $push->attempt($file, fn () => $this->writeNote($file, $push->files[$file] ?? null));
        }
    }

    /** Removes pipelines. This comes after the flows, since a pipeline that one still uses must stay. */
    public function pushRemovals(Push $push): void
    {
        foreach ($this->rows() as $slug => $row) {
            $file = "pipelines/$slug.json";
            if ($push->changes($file) && !isset($push->files[$file])) {
                $push->attempt($file, fn () => self::remove($row));
            }
        }
    }

    /** @param array<string, mixed> $row */
    public static function remove(array $row): void
    {
        $flows = (new FlowTable())->get_flows_for_pipeline((int) $row['pipeline_id']);
        if ($flows !== []) {
            throw new \RuntimeException("the flow \"{$flows[0]['flow_name']}\" still uses it");
        }
        Push::check((new DeletePipelineAbility())->execute(['pipeline_id' => $row['pipeline_id']]));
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
        $pipeline = self::loaded($push, $file);
        $row = $this->rows()[$pipeline['slug']] ?? $this->create($pipeline);
        $present = Steps::of($row['pipeline_config']);
        $wanted = array_map(self::storedStep(...), $pipeline['steps']);
        $ids = self::matchSteps($wanted, $present);
        $steps = [];
        foreach ($wanted as $index => $step) {
            $id = $ids[$index] ?? $row['pipeline_id'] . '_' . wp_generate_uuid4();
            $steps[$id] = ['pipeline_step_id' => $id] + $step;
        }
        $this->checkUnused($push, (int) $row['pipeline_id'], array_keys(array_diff_key($present, $steps)));
        Push::check($this->table->update_pipeline((int) $row['pipeline_id'], [
            'pipeline_name' => $pipeline['name'],
            'pipeline_config' => Steps::replace($row['pipeline_config'], $steps),
            'portable_slug' => $pipeline['slug'],
        ]));
    }

    /** @return array<string, mixed> The pipeline with its prompt files read in. */
    private static function loaded(Push $push, string $file): array
    {
        $written = $push->document($file);
        foreach ($written['steps'] as &$step) {
            $config = &$step['step_config'];
            // A prompt beside its file is the operator's edit, which a pull brought in.
            if (isset($config['system_prompt_file'])) {
                $config['system_prompt'] ??= $push->files[$config['system_prompt_file']];
                unset($config['system_prompt_file']);
            }
        }
        return AgentBundlePipelineFile::from_array($written)->to_array();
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
        $own = Steps::bySlug((new FlowTable())->get_all_flows(null, $this->agent->id), 'flow');
        $slugs = array_combine(array_column($own, 'flow_id'), array_keys($own));
        foreach ((new FlowTable())->get_flows_for_pipeline($pipeline) as $flow) {
            $slug = $slugs[$flow['flow_id']] ?? null;
            $isPushed = $slug !== null && $push->changes("flows/$slug.json");
            $used = array_column(Steps::of($flow['flow_config']), 'pipeline_step_id');
            if (!$isPushed && array_intersect($used, $removed) !== []) {
                throw new \RuntimeException("the flow \"{$flow['flow_name']}\" still uses a step that would go");
            }
        }
    }

    /**
     * @param array<string, mixed> $pipeline
     * @return array<string, mixed>
     */
    private function create(array $pipeline): array
    {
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

    private function writeNote(string $file, ?string $content): void
    {
        [, , $slug, $name] = explode('/', $file, 4) + [3 => ''];
        $row = $this->rows()[$slug] ?? null;
        if ($row !== null) {
            self::folder($row)->write($name, $content);
        } elseif ($content !== null) {
            throw new \RuntimeException("the agent has no pipeline $slug");
        }
    }
}
