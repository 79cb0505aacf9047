<?xml version="1.0"?>
<ruleset name="agent-bundles">
    <rule ref="PSR12"/>
    <rule ref="Generic.PHP.Syntax"/>
    <rule ref="Generic.CodeAnalysis.UnusedFunctionParameter"/>
    <rule ref="Generic.CodeAnalysis.EmptyStatement"/>
</ruleset>
