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
        // Root's own folder for these is closed to the web user.
        $parent = is_writable(sys_get_temp_dir()) ? sys_get_temp_dir() : '/tmp';
        $path = "$parent/agent-bundles-" . bin2hex(random_bytes(12));
        if (!mkdir($path, 0700)) {
            throw new \RuntimeException("cannot create $path");
        }
        return new self($path);
    }

    /** @return list<string> */
    public function names(): array
    {
        if (!is_dir($this->path)) {
            self::checkAbsent($this->path);
            return [];
        }
        $names = scandir($this->path);
        if ($names === false || !is_executable($this->path)) {
            throw new \RuntimeException("cannot read $this->path");
        }
        return array_values(array_diff($names, ['.', '..']));
    }

    /** The content of a file, or null if there is none. One that cannot be read must not pass for deleted. */
    public function read(string $name): ?string
    {
        $file = BundleRelativePath::contained_join($this->path, $name);
        if (!is_file($file)) {
            self::checkAbsent($file);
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

    /** Makes a file what the push has as `$file`, unless the site has changed it. */
    public function store(string $name, Push $push, string $file): void
    {
        $push->checkUnedited($file, $this->read($name));
        $this->write($name, $push->files[$file] ?? null);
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

    /** @return list<string> Every file at any depth. */
    public function paths(): array
    {
        $paths = [];
        foreach ($this->names() as $name) {
            $path = "$this->path/$name";
            array_push($paths, ...(is_dir($path) && !is_link($path) ? (new self($path))->paths() : [$path]));
        }
        return $paths;
    }

    public function remove(): void
    {
        foreach ($this->names() as $name) {
            $path = "$this->path/$name";
            if (is_dir($path) && !is_link($path)) {
                (new self($path))->remove();
            } else {
                unlink($path);
            }
        }
        if (is_dir($this->path)) {
            rmdir($this->path);
        }
    }

    /** PHP also calls a path absent if it lies in a folder that we may not enter. */
    private static function checkAbsent(string $path): void
    {
        while (!file_exists($path) && dirname($path) !== $path) {
            $path = dirname($path);
        }
        if (is_dir($path) && !is_executable($path)) {
            throw new \RuntimeException("cannot read $path");
        }
    }
}
