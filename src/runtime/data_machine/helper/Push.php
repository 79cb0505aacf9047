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

    /** @var list<string> What should have been stored and was not. */
    public array $failures = [];

    /**
     * @param array<string, string> $files The content of each file, by path.
     * @param list<array{file: string, path: list<string|int>}> $changes
     */
    public function __construct(
        public readonly AgentBundleDirectory $bundle,
        public readonly array $files,
        private readonly array $changes,
    ) {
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

    /** Runs one file's write. Its failure is recorded and holds back no other file. */
    public function attempt(string $file, callable $write): void
    {
        try {
            $write();
        } catch (\Throwable $error) {
            $this->failures[] = "$file: " . html_entity_decode($error->getMessage(), ENT_QUOTES);
        }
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
