<?php

namespace AgentBundles;

use DataMachine\Api\Flows\FlowScheduling;
use DataMachine\Core\Database\Flows\Flows as FlowTable;
use DataMachine\Engine\Tasks\RecurringScheduler;

/** A flow's `scheduling_config`. A bundle says how often the flow runs, and the site says whether it is paused. */
final class Schedule
{
    /** Our note of how the bundle wrote an interval that Data Machine stores under another name. */
    private const SPELLING = 'bundle_spelling';
    /** Our note of a pause, for as long as the flow is manual. Data Machine disables every manual flow. */
    private const WAS_PAUSED = 'was_paused';

    /** @param array<string, mixed> $config */
    public function __construct(private readonly int $flow, private readonly array $config)
    {
    }

    /** The `schedule` of a bundle: the name of an interval, or a cron expression. */
    public function written(): string
    {
        $interval = $this->config['interval'] ?? 'manual';
        $actual = $interval === 'cron' ? $this->config['cron_expression'] ?? $interval : $interval;
        return $this->config[self::SPELLING][$actual] ?? $actual;
    }

    public function isPaused(): bool
    {
        $isManual = ($this->config['interval'] ?? 'manual') === 'manual';
        return !FlowTable::is_flow_enabled($this->config) && (!$isManual || !empty($this->config[self::WAS_PAUSED]));
    }

    public function change(string $written): void
    {
        // Data Machine's export writes `cron`, and leaves the expression behind.
        $actual = $written === 'cron'
            ? $this->config['cron_expression'] ?? throw new \RuntimeException('give a cron expression as `schedule`')
            : RecurringScheduler::resolveIntervalAlias($written);
        $timing = RecurringScheduler::looksLikeCronExpression($actual)
            ? ['interval' => 'cron', 'cron_expression' => $actual]
            : ['interval' => $actual];
        $this->apply($timing + [
            'enabled' => $actual !== 'manual' && !$this->isPaused(),
            self::WAS_PAUSED => $this->isPaused(),
            self::SPELLING => [$actual => $written],
        ]);
    }

    /**
     * Stores the config with these settings, and makes the scheduler's actions agree with it.
     *
     * @param array<string, mixed> $settings
     */
    public function apply(array $settings = []): void
    {
        Push::check(FlowScheduling::handle_scheduling_update($this->flow, $settings + $this->config, true));
    }
}
