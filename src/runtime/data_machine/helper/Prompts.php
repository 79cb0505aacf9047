<?php

namespace AgentBundles;

use DataMachine\Core\Database\Agents\Agents;
use DataMachine\Engine\AI\System\SystemTaskPromptRegistry;
use DataMachine\Engine\AI\System\Tasks\SystemTask;
use DataMachine\Engine\Bundle\BundleSchema;

/**
 * prompts/system-tasks/. The site has one text for each, and an edit in its settings page lies over that.
 *
 * An agent's record says which text it ships. The site's text changes only to one on which all those agents agree.
 */
final class Prompts
{
    public const FOLDER = 'prompts/system-tasks/';
    public const INSTALLED_OPTION = 'datamachine_system_task_prompt_artifacts';
    /** The key of `datamachine_bundle` that lists the prompts which are part of this agent. */
    private const SHIPPED = 'prompt_files';

    /** @var array<string, array<string, ?string>> By agent and file, the texts that this call's pushes bring. */
    private static array $announced = [];

    private Records $records;

    public function __construct(private readonly Agent $agent)
    {
        $this->records = new Records($agent);
    }

    /**
     * Notes a push before any is stored, so that agents which move to a new text together do not block each other.
     *
     * @param array<string, mixed> $request
     */
    public static function announce(array $request): void
    {
        foreach (array_column($request['changes'] ?? [], 'file') as $file) {
            if (str_starts_with($file, self::FOLDER)) {
                $prompt = json_decode(base64_decode($request['files'][$file] ?? ''), true);
                self::$announced[sanitize_title($request['slug'])][$file] = $prompt['content'] ?? null;
            }
        }
    }

    /** @return array<string, string> The text that really runs, which is the edited one where there is one. */
    public function pull(): array
    {
        $running = fn (array $prompt): string => self::encode($prompt, self::edited($prompt) ?? $prompt['content']);
        return array_map($running, $this->own());
    }

    /** @return list<string> The files whose text another agent has put there, so that it is nobody's edit. */
    public function displaced(): array
    {
        $files = [];
        $shipped = $this->shippedTexts();
        foreach ($this->own() as $file => $prompt) {
            $isAnothers = isset($shipped[$file])
                ? $shipped[$file] !== $prompt['content']
                : in_array($prompt['content'], $this->othersTexts($file), true);
            if ($isAnothers && self::edited($prompt) === null) {
                $files[] = $file;
            }
        }
        return $files;
    }

    /** @return list<string> A warning for each prompt that another agent ships differently. */
    public function disputes(): array
    {
        $warnings = [];
        foreach ($this->agent->isOff() ? [] : $this->shippedTexts() as $file => $text) {
            $dispute = $this->dispute($file, $text);
            if ($dispute !== null) {
                $warnings[] = "$file: $dispute";
            }
        }
        return $warnings;
    }

    /**
     * @return array<string, string> The prompts that were stored beneath an edit which no pull has shown yet. The
     *     answer shows them as stored, so that the next pull shows the edit as one.
     */
    public function push(Push $push): array
    {
        $beneathEdits = [];
        foreach ($push->changedFiles(self::FOLDER) as $file) {
            if (!isset($push->files[$file])) {
                $push->attempt($file, fn () => $this->remove($file));
                continue;
            }
            $isFirst = !$push->wasPulled($file);
            $push->attempt($file, fn () => $this->write($push, $file));
            $stored = $this->own()[$file] ?? null;
            if ($isFirst && $stored !== null && !$push->hasRefused($file) && self::edited($stored) !== null) {
                $beneathEdits[$file] = self::encode($stored, $stored['content']);
                $push->warnings[] = "$file is edited in the site's settings, and that text stays";
            }
        }
        unset(self::$announced[$this->agent->slug]);
        return $beneathEdits;
    }

    /** Gives the site its built-in text back for each prompt that only this agent has put there. */
    public function withdraw(): void
    {
        array_map($this->uninstall(...), array_keys($this->shippedTexts()));
    }

    /** Undoes `withdraw`, but for the prompts that another agent now ships differently. */
    public function reinstate(): void
    {
        foreach ($this->records->ofType('prompt') as $file => ['installed_payload' => $prompt]) {
            if ($this->dispute($file, $prompt['content']) === null) {
                self::install($prompt);
            }
        }
    }

    /** @param array<string> $files */
    public function setShipped(array $files): void
    {
        $paths = array_map(fn (string $file): string => substr($file, strlen('prompts/')), array_unique($files));
        $this->agent->config['datamachine_bundle'][self::SHIPPED] = array_values($paths);
        $this->agent->save();
    }

    private function write(Push $push, string $file): void
    {
        $prompt = $push->bundle->prompts()[substr($file, strlen('prompts/'))];
        $present = self::onSite()[$file] ?? throw new \RuntimeException('this site has no task that uses the prompt');
        $edited = self::edited($present);
        $replacesEdit = $edited !== null && $edited !== $prompt['content'] && $push->wasPulled($file);
        if ($replacesEdit) {
            $push->checkUnedited($file, self::encode($present, $edited));
        }
        $this->records->put('prompt', $present['artifact_id'], $file, $prompt);
        $this->setShipped([...array_keys($this->own()), $file]);
        $dispute = $this->dispute($file, $prompt['content']);
        if ($dispute !== null) {
            $push->refuse($file, $dispute);
            return;
        }
        if ($replacesEdit) {
            $task = $present['metadata'];
            Push::check(SystemTask::setPromptOverride($task['task_type'], $task['prompt_key'], $prompt['content']));
        }
        self::install($prompt);
    }

    private function remove(string $file): void
    {
        $this->uninstall($file);
        $this->records->remove($file);
        $this->setShipped(array_diff(array_keys($this->own()), [$file]));
    }

    /** @param array<string, mixed> $prompt */
    private static function install(array $prompt): void
    {
        // The result is false for a prompt that is already stored, too. The pull that follows tells the two apart.
        SystemTaskPromptRegistry::apply_bundle_artifact(['artifact_type' => 'prompt', 'payload' => $prompt]);
    }

    private function uninstall(string $file): void
    {
        $present = self::onSite()[$file] ?? null;
        if ($present !== null && !in_array($present['content'], $this->othersTexts($file), true)) {
            $installed = get_option(self::INSTALLED_OPTION, []);
            unset($installed[$present['artifact_id']]);
            update_option(self::INSTALLED_OPTION, $installed, false);
        }
    }

    /** Says who ships another text than this one, if anybody does. */
    private function dispute(string $file, string $text): ?string
    {
        $rivals = implode(', ', array_keys(array_diff($this->othersTexts($file), [$text])));
        return $rivals === '' ? null : "the site has one text for all agents, and it is shipped differently by $rivals";
    }

    /** @return array<string, string> By slug, what the other agents that are switched on ship as this file. */
    private function othersTexts(string $file): array
    {
        $texts = [];
        foreach ($this->records->ofOtherAgents($file) as $id => $prompt) {
            $other = Agent::fromRow((new Agents())->get_agent($id));
            if ($other !== null && !$other->isOff()) {
                $announced = self::$announced[$other->slug] ?? [];
                $texts[$other->slug] = ($announced + [$file => $prompt['content'] ?? null])[$file];
            }
        }
        return array_filter($texts, 'is_string');
    }

    /** @return array<string, string> */
    private function shippedTexts(): array
    {
        $text = fn (array $record): string => $record['installed_payload']['content'];
        return array_map($text, $this->records->ofType('prompt'));
    }

    /** @return array<string, array<string, mixed>> As in an export, an agent that was never pushed has them all. */
    private function own(): array
    {
        $paths = $this->agent->config['datamachine_bundle'][self::SHIPPED] ?? null;
        $isOwn = fn (string $file): bool => $paths === null || in_array(substr($file, strlen('prompts/')), $paths);
        return array_filter(self::onSite(), $isOwn, ARRAY_FILTER_USE_KEY);
    }

    /** @return array<string, array<string, mixed>> By file, without the edits. */
    private static function onSite(): array
    {
        $prompts = [];
        foreach (SystemTaskPromptRegistry::bundle_prompt_files() as $path => $prompt) {
            $prompts["prompts/$path"] = $prompt;
        }
        return $prompts;
    }

    /** @param array<string, mixed> $prompt */
    private static function encode(array $prompt, string $text): string
    {
        return BundleSchema::encode_json(['content' => $text, 'content_hash' => hash('sha256', $text)] + $prompt);
    }

    /** @param array<string, mixed> $prompt */
    private static function edited(array $prompt): ?string
    {
        $task = $prompt['metadata'];
        $text = SystemTask::getAllPromptOverrides()[$task['task_type'] ?? ''][$task['prompt_key'] ?? ''] ?? '';
        return $text === '' ? null : $text;
    }
}
