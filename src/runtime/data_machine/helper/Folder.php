<?php

namespace AgentBundles;

use DataMachine\Engine\Bundle\BundleRelativePath;

/** A folder on the site's disk. */
final class Folder
{
    /** The endings that Data Machine counts as a pipeline's or a flow's memory. */
    private const NOTE_ENDINGS = ['md', 'txt', 'json', 'yaml', 'yml', 'csv'];

    public function __construct(public readonly string $path)
    {
    }

    public static function temporary(): self
    {
        $path = sys_get_temp_dir() . '/agent-bundles-' . bin2hex(random_bytes(12));
        if (!mkdir($path, 0700)) {
            throw new \RuntimeException("cannot create $path");
        }
        return new self($path);
    }

    /** @return list<string> */
    public function names(): array
    {
        if (!is_dir($this->path)) {
            return [];
        }
        $names = scandir($this->path);
        if ($names === false) {
            throw new \RuntimeException("cannot read $this->path");
        }
        return array_values(array_diff($names, ['.', '..']));
    }

    /** The content of a file, or null if there is none. One that cannot be read must not pass for deleted. */
    public function read(string $name): ?string
    {
        $file = BundleRelativePath::contained_join($this->path, $name);
        if (!is_file($file)) {
            return null;
        }
        $content = file_get_contents($file);
        if ($content === false) {
            throw new \RuntimeException("cannot read $file");
        }
        return $content;
    }

    /** @return array<string, string> The memory files directly in it, each with the prefix before its name. */
    public function notes(string $prefix): array
    {
        $notes = [];
        foreach ($this->names() as $name) {
            $ending = strtolower(pathinfo($name, PATHINFO_EXTENSION));
            if (in_array($ending, self::NOTE_ENDINGS, true) && !str_starts_with($name, 'job-')) {
                $notes[$prefix . $name] = $this->read($name);
            }
        }
        return array_filter($notes, 'is_string');
    }

    /** Writes a file, or removes it if the content is null. */
    public function write(string $name, ?string $content): void
    {
        $file = BundleRelativePath::contained_join($this->path, $name);
        if ($content === null) {
            if (is_file($file) && !unlink($file)) {
                throw new \RuntimeException("cannot remove $file");
            }
        } elseif (!wp_mkdir_p(dirname($file)) || file_put_contents($file, $content) === false) {
            throw new \RuntimeException("cannot write $file");
        }
    }

    public function remove(): void
    {
        foreach ($this->names() as $name) {
            if (is_dir("$this->path/$name")) {
                (new self("$this->path/$name"))->remove();
            } else {
                unlink("$this->path/$name");
            }
        }
        rmdir($this->path);
    }
}
