<?php

namespace AgentBundles;

/** Names the changes for which Data Machine has no place that a pull could show. */
final class Leftovers
{
    /** The files that the other parts of the helper deliver. Those at the top are not the agent's. */
    private const DELIVERED = '#^([^/]+$|(skills|references|subagents|prompts/system-tasks)/'
        . '|memory/(USER\.md$|(agent|pipelines|flows)/)|(pipelines|flows)/[^/]+\.json$)#';
    /** Fields of the manifest that only the importer reads. */
    private const READ_AT_CREATION = [['agent', 'site_scope'], ['run_artifacts']];

    /** For an agent that the importer has just made. */
    public static function warnAtCreation(Push $push): void
    {
        $files = self::files($push);
        if ($files !== []) {
            $push->warnings[] = implode(', ', $files)
                . ' went to the importer, and no pull shows whether Data Machine or a plugin uses it';
        }
    }

    /** For an agent that was there before. */
    public static function warn(Push $push): void
    {
        $left = self::files($push);
        foreach (self::READ_AT_CREATION as $keys) {
            if ($push->changesField($keys)) {
                $left[] = 'manifest.json:' . implode('.', $keys);
            }
        }
        if ($left !== []) {
            $push->warnings[] = 'not delivered, since Data Machine takes it only with a new agent, or never: '
                . implode(', ', $left);
        }
    }

    /** @return list<string> */
    private static function files(Push $push): array
    {
        $files = preg_grep(self::DELIVERED, $push->changedFiles(''), PREG_GREP_INVERT);
        return array_values(array_diff($files, Steps::promptFiles($push)));
    }
}
