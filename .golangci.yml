version: "2"

run:
  tests: true
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - lll
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: var-naming
          arguments: [["QPS"], []] # QPs are queue pairs here
    testifylint:
      disable:
        - float-compare # a metric must come out exactly
        - require-error # whether a test can go on is its author's call
  exclusions:
    rules:
      - linters: [lll] # a test's table reads best with a case on a line
        path: _test\.go$|^test/|^internal/testing/
    presets:
      - std-error-handling # Close, Flush, Remove and printing

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/rdmastat/rdmastat
