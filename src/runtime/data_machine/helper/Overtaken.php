<?php

namespace AgentBundles;

/** The site has written first. The push is undone, and `agent` merges and sends it again. */
final class Overtaken extends \RuntimeException
{
}
