<?php

namespace AgentBundles;

use DataMachine\Engine\Bundle\AgentBundleArtifactDefinitions;
use DataMachine\Engine\Bundle\AgentBundleArtifactExtensions;
use DataMachine\Engine\Bundle\BundleSchema;

/** rubrics/, extensions/, the folders that belong to other plugins, and whatever Data Machine has no place for. */
final class Artifacts
{
    /** The files that the other parts of the helper deliver. Those at the top are not the agent's. */
    private const OTHERS = '#^([^/]+$|\.|(skills|references|subagents|prompts/system-tasks)/'
        . '|memory/(USER\.md$|(agent|pipelines|flows)/)|(pipelines|flows)/[^/]+\.json$)#';
    private const EXTENSION = '#^extensions/.*\.json$#';
    /** Data Machine gives the folders that it does not know to the plugins that listen to this. */
    private const EXTRAS_HOOK = 'datamachine_bundle_install_succeeded';

    private Records $records;

    public function __construct(private readonly Agent $agent)
    {
        $this->records = new Records($agent);
    }

    /** @return array<string, string> An extension is as its plugin has it now, if the plugin says. */
    public function pull(): array
    {
        return $this->files($this->currentExtensions());
    }

    /**
     * @param array<string, mixed> $payloads By file, what replaces the recorded payload of an extension.
     * @return array<string, string>
     */
    public function files(array $payloads = []): array
    {
        $files = array_map(Records::content(...), $this->records->ofType('rubric'));
        foreach ($this->extensionRecords() as $file => $record) {
            $document = array_intersect_key($record, ['artifact_type' => true, 'artifact_id' => true]);
            $document['payload'] = $payloads[$file] ?? $record['installed_payload'];
            $files[$file] = BundleSchema::encode_json($document);
        }
        return $files;
    }

    public function push(Push $push): void
    {
        $files = preg_grep(self::OTHERS, $push->changedFiles(''), PREG_GREP_INVERT);
        $extras = [];
        foreach (array_diff($files, Steps::promptFiles($push)) as $file) {
            $isExtra = !in_array(strstr($file, '/', true), BundleSchema::RESERVED_ROOT_ENTRIES, true);
            if (str_starts_with($file, 'rubrics/')) {
                $push->attempt($file, fn () => $this->writeRubric($push, $file));
            } elseif (preg_match(self::EXTENSION, $file) === 1) {
                $push->attempt($file, fn () => $this->writeExtension($push, $file));
            } elseif ($isExtra && has_action(self::EXTRAS_HOOK)) {
                $extras[] = $file;
            } elseif ($push->isNew()) {
                $push->warnings[] = "nothing on the site reads $file";
            } elseif (isset($push->files[$file])) {
                $push->refuse($file, 'nothing on the site reads it');
            }
        }
        if ($extras !== [] && !$push->isNew()) {
            $push->attempt($extras, fn () => $this->handOverExtras($push));
        }
    }

    private function handOverExtras(Push $push): void
    {
        [$agent, $release] = [$this->agent, $push->bundle->manifest()->version_metadata()];
        $context = ['is_upgrade' => true, 'summary' => []];
        do_action(self::EXTRAS_HOOK, $agent->id, $agent->slug, $release, $push->bundle->extras(), $context);
    }

    /** Data Machine keeps a rubric only in its record. */
    private function writeRubric(Push $push, string $file): void
    {
        $path = substr($file, strlen('rubrics/'));
        $payload = $push->bundle->rubrics()[$path] ?? null;
        if ($payload === null) {
            $this->records->remove($file);
        } else {
            $id = AgentBundleArtifactDefinitions::artifact_id_from_payload($payload, $path);
            $this->records->put('rubric', $id, $file, $payload);
        }
    }

    private function writeExtension(Push $push, string $file): void
    {
        if (!isset($push->files[$file])) {
            if (isset($this->currentExtensions()[$file])) {
                throw new \RuntimeException('Data Machine cannot remove an extension; remove it in its plugin');
            }
            $this->records->remove($file);
            return;
        }
        $document = ['source_path' => $file] + $push->document($file);
        $artifact = AgentBundleArtifactExtensions::normalize_artifacts([$document])[0] ?? null;
        $isImported = $push->isNew() && isset($this->extensionRecords()[$file]);
        if ($isImported) {
            return;
        }
        $context = ['bundle' => $push->bundle->manifest()->version_metadata()];
        $result = $artifact === null
            ? null
            : AgentBundleArtifactExtensions::apply_artifact($artifact, $this->agent->row(), $context);
        Push::check($result ?? throw new \RuntimeException('no plugin on the site takes this extension'));
        $this->records->put($artifact['artifact_type'], $artifact['artifact_id'], $file, $artifact['payload']);
    }

    /** @return array<string, array<string, mixed>> */
    private function extensionRecords(): array
    {
        $isExtension = fn (string $file): bool => preg_match(self::EXTENSION, $file) === 1;
        return array_filter($this->records->all(), $isExtension, ARRAY_FILTER_USE_KEY);
    }

    /** @return array<string, mixed> By file, the payloads that plugins say they have. */
    private function currentExtensions(): array
    {
        $records = $this->extensionRecords();
        $key = fn (array $artifact): string => "{$artifact['artifact_type']}:{$artifact['artifact_id']}";
        $files = array_flip(array_map($key, $records));
        $payloads = [];
        $current = AgentBundleArtifactExtensions::current_artifacts($this->agent->row(), array_values($records));
        foreach ($current as $artifact) {
            if (isset($files[$key($artifact)])) {
                $payloads[$files[$key($artifact)]] = $artifact['payload'];
            }
        }
        return $payloads;
    }
}
