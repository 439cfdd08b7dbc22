package config

import _ "embed"

// Sample is a configuration with every key, each commented out at its default.
//
//go:embed sample.toml
var Sample string
