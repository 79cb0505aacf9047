<?php

namespace AgentBundles;

use DataMachine\Engine\Bundle\AgentBundleDirectory;
use DataMachine\Engine\Bundle\BundleSchema;

/**
 * One push: the whole merged agent, what changed in it, and what became of each change.
 *
 * Only what the changes name is written, so that whatever the running agent writes meanwhile stays.
 */
final class Push
{
    /** @var list<string> What the site has no place for. */
    public array $warnings = [];

    /** @var list<array{file: string, path: list<string>, reason: string}> What was not stored. */
    public array $refused = [];

    /**
     * @param array<string, string> $files The content of each file, by path.
     * @param list<array{file: string, path: list<string|int>, old: mixed}> $changes
     * @param array<string, string> $expected The SHA-256 of each file as it was last pulled.
     */
    public function __construct(
        public readonly AgentBundleDirectory $bundle,
        public readonly array $files,
        private readonly array $changes,
        private readonly array $expected,
    ) {
    }

    /** Whether this push creates the agent. */
    public function isNew(): bool
    {
        return $this->expected === [];
    }

    public function wasPulled(string $file): bool
    {
        return isset($this->expected[$file]);
    }

    /** @return list<string> The changed files, and the documents that take in the text of one. */
    public function written(): array
    {
        $files = $this->changedFiles('');
        if (preg_grep('#^(skills|references|subagents)/#', $files) !== []) {
            $files[] = BundleSchema::MANIFEST_FILE;
        }
        $documents = [...Steps::changedDocuments($this, 'pipelines/'), ...Steps::changedDocuments($this, 'flows/')];
        return array_values(array_unique([...$files, ...$documents]));
    }

    /**
     * Throws unless each file to be written is as it was last pulled.
     *
     * @param array<string, string> $present
     */
    public function checkExpected(array $present): void
    {
        // Another agent's push in this call may have changed a prompt of the whole site, so those are checked singly.
        foreach (array_diff($this->written(), $this->changedFiles(Prompts::FOLDER)) as $file) {
            if (!$this->isAsExpected($file, $present[$file] ?? null)) {
                throw new Overtaken();
            }
        }
    }

    /** The last look before a write that no lock covers. */
    public function checkUnedited(string $file, ?string $present): void
    {
        if (!$this->isAsExpected($file, $present) && $present !== ($this->files[$file] ?? null)) {
            throw new \RuntimeException('it was edited on the site meanwhile');
        }
    }

    private function isAsExpected(string $file, ?string $present): bool
    {
        $hash = $present === null ? null : hash('sha256', $present);
        return $this->isNew() || $hash === ($this->expected[$file] ?? null);
    }

    /** @return list<string> The changed, added and removed files whose paths start so. */
    public function changedFiles(string $prefix): array
    {
        $files = array_unique(array_column($this->changes, 'file'));
        return array_values(array_filter($files, fn (string $file): bool => str_starts_with($file, $prefix)));
    }

    public function changes(string $file): bool
    {
        return in_array($file, array_column($this->changes, 'file'), true);
    }

    /**
     * Whether a change lies at these keys of the manifest, above them or below them.
     *
     * @param list<string|int> $keys
     */
    public function changesField(array $keys): bool
    {
        foreach ($this->changes as $change) {
            $length = min(count($keys), count($change['path']));
            $isOnPath = array_slice($keys, 0, $length) == array_slice($change['path'], 0, $length);
            if ($change['file'] === BundleSchema::MANIFEST_FILE && $isOnPath) {
                return true;
            }
        }
        return false;
    }

    /** @return array<string, mixed> A JSON file as it is written, before Data Machine fills anything in. */
    public function document(string $file): array
    {
        return BundleSchema::decode_json($this->files[$file], $file);
    }

    /**
     * The value that a changed field of the manifest had before.
     *
     * @param list<string> $keys
     */
    public function oldValue(array $keys): mixed
    {
        $isIt = fn (array $it): bool => $it['file'] === BundleSchema::MANIFEST_FILE && $it['path'] === $keys;
        return array_values(array_filter($this->changes, $isIt))[0]['old'] ?? null;
    }

    /**
     * Runs the write of some files. If it fails they are refused, and hold back no other.
     *
     * @param string|list<string> $files
     */
    public function attempt(string|array $files, callable $write): void
    {
        try {
            Transaction::part($write);
        } catch (Overtaken $error) {
            throw $error;
        } catch (\Throwable $error) {
            array_map(fn (string $file) => $this->refuse($file, self::describe($error)), (array) $files);
        }
    }

    /** @param list<string> $keys The field; none for the whole file. */
    public function refuse(string $file, string $reason, array $keys = []): void
    {
        $this->refused[] = ['file' => $file, 'path' => $keys, 'reason' => $reason];
    }

    public function hasRefused(string $file): bool
    {
        return in_array($file, array_column($this->refused, 'file'), true);
    }

    /** An error of PHP's own is a fault in some plugin, so it says which file has it. */
    public static function describe(\Throwable $error): string
    {
        $message = rtrim(html_entity_decode($error->getMessage(), ENT_QUOTES), '.');
        return $error instanceof \Error ? "$message in {$error->getFile()}:{$error->getLine()}" : $message;
    }

    /** Throws if a result says, in any of Data Machine's three ways, that a write failed. */
    public static function check(mixed $result): void
    {
        if ($result instanceof \WP_Error) {
            throw new \RuntimeException($result->get_error_message());
        }
        if (is_array($result) && empty($result['success'])) {
            throw new \RuntimeException($result['error'] ?? $result['message'] ?? 'Data Machine refused it');
        }
        if ($result === false) {
            throw new \RuntimeException('Data Machine could not store it');
        }
    }
}
