<?php

namespace AgentBundles;

use DataMachine\Engine\Bundle\BundleSchema;

/** Finds the pipelines and flows that a push removes and adds again under another slug. */
final class Renames
{
    /** The share of their lines that the two must have in common. */
    private const LEAST_LIKENESS = 0.5;

    /**
     * @param 'pipelines'|'flows' $kind
     * @param array<string, string> $pulled The site's files of that kind.
     * @return array<string, string> The new slug for each old one.
     */
    public static function find(Push $push, string $kind, array $pulled, Removed $removed): array
    {
        [$gone, $new] = [[], []];
        foreach (Steps::changedDocuments($push, "$kind/") as $file) {
            $slug = basename($file, '.json');
            if (isset($pulled[$file]) && !isset($push->files[$file])) {
                $gone[$slug] = BundleSchema::decode_json($pulled[$file], $file);
            } elseif (!isset($pulled[$file]) && isset($push->files[$file]) && !isset($removed->all($kind)[$slug])) {
                $new[$slug] = $push->document($file);
            }
        }
        $pairs = [];
        foreach ($gone as $from => $old) {
            foreach ($new as $to => $document) {
                if (($old['pipeline_slug'] ?? null) === ($document['pipeline_slug'] ?? null)) {
                    $pairs[] = [self::likeness($old, $document), (string) $from, (string) $to];
                }
            }
        }
        rsort($pairs);
        $renames = [];
        foreach ($pairs as [$likeness, $from, $to]) {
            if ($likeness >= self::LEAST_LIKENESS && !isset($renames[$from]) && !in_array($to, $renames, true)) {
                $renames[$from] = $to;
            }
        }
        return $renames;
    }

    /**
     * @param array<string, mixed> $one
     * @param array<string, mixed> $other
     */
    private static function likeness(array $one, array $other): float
    {
        $lines = fn (array $document): array => array_unique(explode("\n", BundleSchema::encode_json($document)));
        [$these, $those] = [$lines($one), $lines($other)];
        return 2 * count(array_intersect($these, $those)) / (count($these) + count($those));
    }
}
