<?php

namespace AgentBundles;

use DataMachine\Abilities\AgentAbilities;
use DataMachine\Abilities\Flow\DeleteFlowAbility;
use DataMachine\Abilities\Pipeline\DeletePipelineAbility;
use DataMachine\Core\Database\Flows\Flows as FlowTable;
use DataMachine\Core\FilesRepository\DirectoryManager;

/** Switching an agent off and on, which loses nothing, and deleting it. */
final class Lifecycle
{
    public function __construct(private readonly Agent $agent)
    {
    }

    /** Data Machine has no switch for an agent, so this pauses its flows and notes which of them ran. */
    public function switchOff(): void
    {
        $paused = $this->agent->config['datamachine_bundle'][Agent::SWITCHED_OFF] ?? [];
        foreach ((new Flows($this->agent))->rows() as $flow) {
            if (FlowTable::is_flow_enabled($flow['scheduling_config'])) {
                Flows::scheduleOf($flow)->apply(['enabled' => false]);
                $paused[] = (int) $flow['flow_id'];
            }
        }
        (new Prompts($this->agent))->withdraw();
        $this->agent->config['datamachine_bundle'][Agent::SWITCHED_OFF] = $paused;
        $this->agent->save();
    }

    public function switchOn(): void
    {
        if (!$this->agent->isOff()) {
            return;
        }
        foreach ((new Flows($this->agent))->rows() as $flow) {
            if (in_array((int) $flow['flow_id'], $this->agent->config['datamachine_bundle'][Agent::SWITCHED_OFF])) {
                Flows::scheduleOf($flow)->apply(['enabled' => true]);
            }
        }
        (new Prompts($this->agent))->reinstate();
        unset($this->agent->config['datamachine_bundle'][Agent::SWITCHED_OFF]);
        $this->agent->save();
    }

    /** @return list<string> What `purge` would delete. */
    public function inventory(): array
    {
        $items = ["the agent {$this->agent->slug}, with its settings and access grants"];
        foreach ($this->pipelines() as $pipeline) {
            $items[] = "the pipeline \"{$pipeline['pipeline_name']}\"";
        }
        foreach ((new Flows($this->agent))->rows() as $flow) {
            $items[] = "the flow \"{$flow['flow_name']}\"";
        }
        foreach ([$this->agent->folder(), ...$this->folders()] as $folder) {
            array_push($items, ...$folder->paths());
        }
        return array_values(array_unique($items));
    }

    /** @return list<string> Warnings. */
    public function purge(): array
    {
        if (!$this->agent->isOff()) {
            return ["{$this->agent->slug} is running on the site, so it stays there"];
        }
        $warnings = [];
        foreach ((new Manifest($this->agent))->subagents() as $subagent) {
            $warnings[] = "the subagent $subagent->slug stays on the site, since other agents may use it";
        }
        [$pipelines, $folders] = [$this->pipelines(), $this->folders()];
        foreach ((new Flows($this->agent))->rows() as $flow) {
            Push::check((new DeleteFlowAbility())->execute(['flow_id' => $flow['flow_id']]));
        }
        foreach ($pipelines as $pipeline) {
            Push::check((new DeletePipelineAbility())->execute(['pipeline_id' => $pipeline['pipeline_id']]));
        }
        array_map(fn (Folder $folder) => $folder->remove(), $folders);
        (new Removed($this->agent))->forget();
        Push::check(AgentAbilities::deleteAgent(['agent_id' => $this->agent->id, 'delete_files' => true]));
        return $warnings;
    }

    /** @return array<string, array<string, mixed>> Throws if one of them is not this agent's alone to delete. */
    private function pipelines(): array
    {
        $pipelines = (new Pipelines($this->agent))->rows();
        foreach ($pipelines as $slug => $pipeline) {
            foreach ((new FlowTable())->get_flows_for_pipeline((int) $pipeline['pipeline_id']) as $flow) {
                if ((int) $flow['agent_id'] !== $this->agent->id) {
                    throw new \RuntimeException("another agent's flow \"{$flow['flow_name']}\" uses pipeline $slug");
                }
            }
        }
        return $pipelines;
    }

    /** @return list<Folder> Those of its pipelines, also of the ones that a release has removed. */
    private function folders(): array
    {
        $rows = [...array_values($this->pipelines()), ...array_values((new Removed($this->agent))->all('pipelines'))];
        $paths = array_map((new DirectoryManager())->get_pipeline_directory(...), array_column($rows, 'pipeline_id'));
        return array_map(fn (string $path): Folder => new Folder($path), $paths);
    }
}
