<?php

namespace AgentBundles;

use DataMachine\Engine\Bundle\PortableSlug;

/** What pipelines and flows have in common: rows that are known by a slug, and that hold steps in order. */
final class Steps
{
    /**
     * Names rows as Data Machine's export does.
     *
     * @param list<array<string, mixed>> $rows
     * @param 'pipeline'|'flow' $kind
     * @return array<string, array<string, mixed>>
     */
    public static function bySlug(array $rows, string $kind): array
    {
        Agent::checkQuery();
        // The oldest row keeps a name that two of them have.
        usort($rows, fn (array $one, array $other): int => $one["{$kind}_id"] <=> $other["{$kind}_id"]);
        $named = [];
        foreach ($rows as $row) {
            $slug = PortableSlug::normalize($row['portable_slug'] ?: $row["{$kind}_name"], $kind);
            $named[PortableSlug::dedupe($slug, array_keys($named))] = $row;
        }
        return $named;
    }

    /**
     * The steps of a `pipeline_config` or a `flow_config`, which holds other settings beside them.
     *
     * @return array<string, array<string, mixed>> By id, in the order that they run.
     */
    public static function of(mixed $config): array
    {
        $steps = array_filter(is_array($config) ? $config : [], self::isStep(...));
        uasort($steps, fn (array $one, array $other): int => $one['execution_order'] <=> $other['execution_order']);
        return $steps;
    }

    /**
     * @param array<string, array<string, mixed>> $steps
     * @return array<string, mixed> The config with these steps in place of its own.
     */
    public static function replace(mixed $config, array $steps): array
    {
        return $steps + array_diff_key(is_array($config) ? $config : [], self::of($config));
    }

    /**
     * The documents of a folder that must be written: those that changed, or whose prompt files did.
     *
     * @return list<string>
     */
    public static function changedDocuments(Push $push, string $folder): array
    {
        $changed = $push->changedFiles($folder);
        foreach (self::documents($push, $folder) as $file) {
            if (array_filter(PromptFiles::namedIn($push->document($file)), $push->changes(...)) !== []) {
                $changed[] = $file;
            }
        }
        $documents = array_filter($changed, fn (string $file): bool => self::isDocument($file, $folder));
        return array_values(array_unique($documents));
    }

    /** @return list<string> A document, and those of its prompt files that this push changes. */
    public static function withPromptFiles(Push $push, string $file): array
    {
        return [$file, ...array_filter(PromptFiles::namedIn($push->document($file)), $push->changes(...))];
    }

    /** @return list<string> The files that steps take their prompts from. */
    public static function promptFiles(Push $push): array
    {
        $documents = [...self::documents($push, 'pipelines/'), ...self::documents($push, 'flows/')];
        return PromptFiles::namedIn(array_map($push->document(...), $documents));
    }

    /** @return list<string> */
    private static function documents(Push $push, string $folder): array
    {
        $files = array_map('strval', array_keys($push->files));
        return array_values(array_filter($files, fn (string $file): bool => self::isDocument($file, $folder)));
    }

    private static function isStep(mixed $entry): bool
    {
        return is_array($entry) && isset($entry['execution_order']);
    }

    private static function isDocument(string $file, string $folder): bool
    {
        return dirname($file) . '/' === $folder && str_ends_with($file, '.json');
    }
}
