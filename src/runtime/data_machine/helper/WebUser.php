<?php

namespace AgentBundles;

/** The user that the site runs as. It must be able to write whatever we create, and to read whatever we pull. */
final class WebUser
{
    /** Under root, takes on the owner and group of the uploads for the rest of the process. */
    public static function become(): void
    {
        if (!function_exists('posix_geteuid') || posix_geteuid() !== 0) {
            return;
        }
        $uploads = wp_upload_dir(null, false)['basedir'];
        $folder = is_dir($uploads) ? $uploads : WP_CONTENT_DIR;
        [$user, $group] = [fileowner($folder), filegroup($folder)];
        // WordPress wants FTP for a user who does not own its own files, which was not so for root.
        add_filter('filesystem_method', fn (): string => 'direct');
        $name = posix_getpwuid($user)['name'] ?? null;
        if ($name !== null) {
            posix_initgroups($name, $group);
        }
        if (!posix_setgid($group) || !posix_setuid($user)) {
            throw new \RuntimeException("cannot act as the owner of $folder; run `wp` as that user");
        }
        if ($user === 0 && $group !== 0) {
            // The site writes there as a member of the group.
            umask(0002);
        }
    }
}
