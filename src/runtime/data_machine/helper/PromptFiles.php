<?php

namespace AgentBundles;

/**
 * Prompts that a pipeline or a flow takes from a file of the bundle.
 *
 * Data Machine stores only the text, so a note of its hash lets a pull name the file again while nobody has edited it.
 */
final class PromptFiles
{
    /** The key that names a file, for each key that holds a text. */
    private const KEYS = ['system_prompt' => 'system_prompt_file', 'prompt' => 'prompt_file'];
    private const NOTES = 'prompt_sources';

    /**
     * @param array<string|int, mixed> $value
     * @return list<string> The files that a document names.
     */
    public static function namedIn(array $value): array
    {
        $files = array_values(array_filter(array_intersect_key($value, array_flip(self::KEYS)), 'is_string'));
        return array_merge($files, ...array_map(self::namedIn(...), array_values(array_filter($value, 'is_array'))));
    }

    /**
     * Reads the files in. A text beside its file is the operator's edit, which a pull brought in, and that wins.
     *
     * @param array<string|int, mixed> $value
     * @param array<string, string> $sources Gains the file of each text, by its hash.
     * @return array<string|int, mixed>
     */
    public static function readIn(array $value, Push $push, array &$sources): array
    {
        foreach (self::KEYS as $text => $file) {
            if (is_string($value[$file] ?? null) && isset($push->files[$value[$file]])) {
                if (!isset($value[$text])) {
                    $value[$text] = $push->files[$value[$file]];
                    $sources[hash('sha256', $value[$text])] = $value[$file];
                }
                unset($value[$file]);
            }
        }
        foreach (array_filter($value, 'is_array') as $key => $child) {
            $value[$key] = self::readIn($child, $push, $sources);
        }
        return $value;
    }

    /** @param array<string, string> $sources */
    public static function note(Agent $agent, string $document, array $sources): void
    {
        $notes = $agent->config['datamachine_bundle'][self::NOTES] ?? [];
        if (($notes[$document] ?? []) !== $sources) {
            $agent->config['datamachine_bundle'][self::NOTES] = array_filter([$document => $sources] + $notes);
            $agent->save();
        }
    }

    /**
     * Undoes `readIn` for each text that is still as it was.
     *
     * @param array<string|int, mixed> $value
     * @return array<string|int, mixed>
     */
    public static function named(array $value, Agent $agent, string $document): array
    {
        $sources = $agent->config['datamachine_bundle'][self::NOTES][$document] ?? [];
        foreach (self::KEYS as $text => $file) {
            if (is_string($value[$text] ?? null) && isset($sources[hash('sha256', $value[$text])])) {
                $value[$file] = $sources[hash('sha256', $value[$text])];
                unset($value[$text]);
            }
        }
        foreach (array_filter($value, 'is_array') as $key => $child) {
            $value[$key] = self::named($child, $agent, $document);
        }
        return $value;
    }
}
