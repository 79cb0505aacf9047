<?php

namespace AgentBundles;

use DataMachine\Engine\AI\System\SystemTaskPromptRegistry;
use DataMachine\Engine\AI\System\Tasks\SystemTask;
use DataMachine\Engine\Bundle\BundleSchema;

/** prompts/system-tasks/. These belong to the whole site, and an edit in its settings page lies over them. */
final class Prompts
{
    /** The key of `datamachine_bundle` that lists the prompts which are part of this agent. */
    private const SHIPPED = 'prompt_files';
    private const FOLDER = 'prompts/system-tasks/';
    private const INSTALLED_OPTION = 'datamachine_system_task_prompt_artifacts';

    public function __construct(private readonly Agent $agent)
    {
    }

    /** @return array<string, string> The text that really runs, which is the edited one where there is one. */
    public function pull(): array
    {
        $shipped = $this->shipped();
        $files = [];
        foreach (SystemTaskPromptRegistry::bundle_prompt_files() as $path => $prompt) {
            if ($shipped === null || in_array($path, $shipped, true)) {
                $prompt['content'] = self::edited($prompt) ?? $prompt['content'];
                $prompt['content_hash'] = hash('sha256', $prompt['content']);
                $files["prompts/$path"] = BundleSchema::encode_json($prompt);
            }
        }
        return $files;
    }

    public function push(Push $push): void
    {
        $pulled = $this->pull();
        foreach ($push->changedFiles(self::FOLDER) as $file) {
            $push->attempt($file, fn () => $this->write($push, $file, $pulled));
        }
    }

    /** @return ?list<string> Null for an agent that was never pushed: as in an export, it has them all. */
    private function shipped(): ?array
    {
        return $this->agent->config['datamachine_bundle'][self::SHIPPED] ?? null;
    }

    /** @param array<string, string> $pulled */
    private function write(Push $push, string $file, array $pulled): void
    {
        $path = substr($file, strlen('prompts/'));
        $present = SystemTaskPromptRegistry::bundle_prompt_files()[$path] ?? null;
        $prompt = $push->bundle->prompts()[$path] ?? null;
        if ($prompt === null) {
            $this->remove($present, $path);
            return;
        }
        if ($present === null) {
            throw new \RuntimeException('this site has no task that uses the prompt');
        }
        $edited = self::edited($present);
        if ($edited !== null && $edited !== $prompt['content']) {
            // An edit that no pull has shown was never merged.
            if (!isset($pulled[$file])) {
                throw new \RuntimeException('the site has its own text for this prompt; reset it in Data Machine');
            }
            $task = $present['metadata'];
            Push::check(SystemTask::setPromptOverride($task['task_type'], $task['prompt_key'], $prompt['content']));
        }
        // The result is false for a prompt that is already stored, too. The pull that follows tells the two apart.
        SystemTaskPromptRegistry::apply_bundle_artifact(['artifact_type' => 'prompt', 'payload' => $prompt]);
        $this->setShipped(array_unique([...$this->shipped() ?? self::pathsOf($pulled), $path]));
    }

    /**
     * Gives the site its built-in prompt back.
     *
     * @param ?array<string, mixed> $present
     */
    private function remove(?array $present, string $path): void
    {
        if ($present !== null) {
            $installed = get_option(self::INSTALLED_OPTION, []);
            unset($installed[$present['artifact_id']]);
            update_option(self::INSTALLED_OPTION, $installed, false);
        }
        $this->setShipped(array_diff($this->shipped() ?? self::pathsOf($this->pull()), [$path]));
    }

    /** @param array<string> $paths */
    public function setShipped(array $paths): void
    {
        $this->agent->config['datamachine_bundle'][self::SHIPPED] = array_values($paths);
        $this->agent->save();
    }

    /**
     * @param array<string, string> $files
     * @return list<string>
     */
    private static function pathsOf(array $files): array
    {
        return array_map(fn (string $file): string => substr($file, strlen('prompts/')), array_keys($files));
    }

    /** @param array<string, mixed> $prompt */
    private static function edited(array $prompt): ?string
    {
        $task = $prompt['metadata'];
        $text = SystemTask::getAllPromptOverrides()[$task['task_type'] ?? ''][$task['prompt_key'] ?? ''] ?? '';
        return $text === '' ? null : $text;
    }
}
