<?php

namespace AgentBundles;

use DataMachine\Core\Database\BaseRepository;
use DataMachine\Core\Database\BundleArtifacts\InstalledBundleArtifacts;
use DataMachine\Engine\AI\System\Tasks\SystemTask;

/** A database transaction in which an agent's rows are locked, so that the site's own writes come before or after. */
final class Transaction
{
    private const SHARED_OPTIONS = [Prompts::INSTALLED_OPTION, 'datamachine_task_prompts'];

    /**
     * @param callable(Agent): array<string, mixed> $work Gets the agent as it is under the lock.
     * @return array<string, mixed>
     */
    public static function run(Agent $agent, callable $work): array
    {
        // The first use of the records checks their table's schema, which would end a transaction.
        (new InstalledBundleArtifacts())->list_for_agent(PHP_INT_MAX);
        $subagents = (new Manifest($agent))->subagents();
        $GLOBALS['EZSQL_ERROR'] = [];
        self::query('START TRANSACTION');
        try {
            self::lock($agent, $subagents);
            self::forgetCaches();
            $result = $work($agent->again());
            self::checkAlive();
            self::query('COMMIT');
            return $result;
        } catch (\Throwable $error) {
            self::query('ROLLBACK');
            self::forgetCaches();
            self::checkAlive();
            throw $error;
        }
    }

    /** Runs a part of the work, and undoes its writes to the database if it throws. */
    public static function part(callable $write): void
    {
        self::query('SAVEPOINT agent_bundles');
        try {
            $write();
        } catch (\Throwable $error) {
            self::checkAlive();
            self::query('ROLLBACK TO SAVEPOINT agent_bundles');
            self::forgetCaches();
            throw $error;
        }
        self::checkAlive();
    }

    /** What WordPress has cached may be older than our lock, or come from writes that were undone. */
    public static function forgetCaches(): void
    {
        foreach ([...self::SHARED_OPTIONS, Removed::OPTION, 'alloptions', 'notoptions'] as $option) {
            wp_cache_delete($option, 'options');
        }
        SystemTask::clearPromptCache();
    }

    /** @param list<Agent> $subagents */
    private static function lock(Agent $agent, array $subagents): void
    {
        global $wpdb;
        // SQLite has one writer at a time, and no locks on rows.
        if (BaseRepository::is_sqlite()) {
            return;
        }
        $ids = implode(',', array_column([$agent, ...$subagents], 'id'));
        $options = implode("','", [...self::SHARED_OPTIONS, Removed::OPTION]);
        $rows = [
            "{$wpdb->base_prefix}datamachine_agents WHERE agent_id IN ($ids)",
            "{$wpdb->prefix}datamachine_pipelines WHERE agent_id = $agent->id",
            "{$wpdb->prefix}datamachine_flows WHERE agent_id = $agent->id",
            "$wpdb->options WHERE option_name IN ('$options')",
        ];
        foreach ($rows as $these) {
            self::query("SELECT * FROM $these FOR UPDATE");
        }
    }

    /** The database settles a deadlock by undoing one transaction, and WordPress goes on as if it had not. */
    private static function checkAlive(): void
    {
        foreach ($GLOBALS['EZSQL_ERROR'] as $error) {
            if (stripos($error['error_str'], 'deadlock') !== false) {
                throw new Overtaken();
            }
        }
    }

    private static function query(string $statement): void
    {
        global $wpdb;
        $wpdb->query($statement);
        Agent::checkQuery();
    }
}
