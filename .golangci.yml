version: "2"

run:
  tests: true
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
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
    depguard: # what each part may import of this module
      rules:
        plumbing:
          list-mode: lax
          files: ["**/pkg/metric/*", "**/internal/{guard,option,slab,store,schema}/*", "**/internal/counters/delta/*", "!$test"]
          deny: &ours [{pkg: github.com/rdmastat/rdmastat, desc: "imports run down the flow; see docs/contributing/architecture.md"}]
          allow:
            - github.com/rdmastat/rdmastat/pkg/metric
        data:
          list-mode: lax
          files: ["**/internal/node/*", "!$test"]
          deny: *ours
          allow:
            - github.com/rdmastat/rdmastat/pkg/metric
            - github.com/rdmastat/rdmastat/internal/host/text
            - github.com/rdmastat/rdmastat/internal/host/vendors
        reading:
          list-mode: lax
          files: ["**/pkg/{kernel,collector}/*", "**/internal/{host,identity,polling}/**", "**/plugins/backends/**", "!**/backends/all/*", "!$test"]
          deny: *ours
          allow:
            - github.com/rdmastat/rdmastat/pkg/collector$
            - github.com/rdmastat/rdmastat/pkg/kernel
            - github.com/rdmastat/rdmastat/pkg/metric
            - github.com/rdmastat/rdmastat/internal/counters/delta
            - github.com/rdmastat/rdmastat/internal/guard
            - github.com/rdmastat/rdmastat/internal/host
            - github.com/rdmastat/rdmastat/internal/identity
            - github.com/rdmastat/rdmastat/internal/node
            - github.com/rdmastat/rdmastat/internal/option
            - github.com/rdmastat/rdmastat/internal/polling
            - github.com/rdmastat/rdmastat/internal/schema
            - github.com/rdmastat/rdmastat/internal/slab
            - github.com/rdmastat/rdmastat/plugins/backends/internal
        beneath:
          files: ["**/pkg/kernel/*", "**/internal/{host,identity,polling}/**", "!$test"]
          deny:
            - {pkg: github.com/rdmastat/rdmastat/pkg/collector, desc: it builds on this package}
            - {pkg: github.com/rdmastat/rdmastat/plugins, desc: it builds on this package}
        stages:
          list-mode: lax
          files: ["**/internal/{counters,usage,where,points}/*", "**/internal/{health,history}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/rdmastat/rdmastat/pkg/metric
            - github.com/rdmastat/rdmastat/internal/counters/delta
            - github.com/rdmastat/rdmastat/internal/guard
            - github.com/rdmastat/rdmastat/internal/health/
            - github.com/rdmastat/rdmastat/internal/history/
            - github.com/rdmastat/rdmastat/internal/host/text
            - github.com/rdmastat/rdmastat/internal/host/vendors
            - github.com/rdmastat/rdmastat/internal/node
            - github.com/rdmastat/rdmastat/internal/option
            - github.com/rdmastat/rdmastat/internal/schema
            - github.com/rdmastat/rdmastat/internal/slab
            - github.com/rdmastat/rdmastat/internal/store
        incident:
          list-mode: lax
          files: ["**/internal/incident/*", "!$test"]
          deny:
            - {pkg: github.com/rdmastat/rdmastat, desc: "imports run down the flow; see docs/contributing/architecture.md"}
            - {pkg: os, desc: it does no I/O}
            - {pkg: io, desc: it does no I/O}
          allow:
            - github.com/rdmastat/rdmastat/internal/history/view
            - github.com/rdmastat/rdmastat/internal/host/hostlist
            - github.com/rdmastat/rdmastat/internal/host/joblog
            - github.com/rdmastat/rdmastat/internal/host/text
            - github.com/rdmastat/rdmastat/internal/host/vendors
            - github.com/rdmastat/rdmastat/internal/node
        outputs:
          list-mode: lax
          files: ["**/plugins/outputs/**", "**/internal/{outputs,serializers}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/rdmastat/rdmastat/pkg/metric
            - github.com/rdmastat/rdmastat/internal/guard
            - github.com/rdmastat/rdmastat/internal/host/text
            - github.com/rdmastat/rdmastat/internal/node
            - github.com/rdmastat/rdmastat/internal/option
            - github.com/rdmastat/rdmastat/internal/outputs
            - github.com/rdmastat/rdmastat/internal/schema
            - github.com/rdmastat/rdmastat/internal/serializers
            - github.com/rdmastat/rdmastat/plugins/outputs
        monitor:
          files: ["**/internal/monitor/*", "!$test"]
          deny:
            - {pkg: github.com/rdmastat/rdmastat/internal/agent, desc: it runs on the monitor}
            - {pkg: github.com/rdmastat/rdmastat/internal/cli, desc: it runs on the monitor}
            - {pkg: github.com/rdmastat/rdmastat/plugins, desc: it runs on the monitor}
        agent:
          files: ["**/internal/agent/**", "!$test"]
          deny:
            - {pkg: github.com/rdmastat/rdmastat/internal/cli, desc: the agent knows no command and no backend}
            - {pkg: github.com/rdmastat/rdmastat/plugins/backends, desc: the agent knows no command and no backend}
        telegraf:
          files: ["$all", "!**/plugins/inputs/**", "!**/test/**", "!$test"]
          deny:
            - {pkg: github.com/influxdata/telegraf, desc: only the input links Telegraf}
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
