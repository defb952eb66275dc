version: "2"
run:
  timeout: 20m
  build-tags: [stack, soak, deploy, capture]
linters:
  default: standard
  enable:
    [bodyclose, copyloopvar, depguard, durationcheck, forbidigo, lll, misspell, nilnesserr, unconvert, usestdlibvars, wastedassign]
  settings:
    lll:
      line-length: 130
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until)$', msg: the core reads no clock; take the time as an argument}
    # The rows of "Layout" in docs/internals/development.md. Each may import itself and the rows above it.
    depguard:
      rules:
        model:
          files:
            ["${base-path}/shared/cdc/**", "${base-path}/shared/glob/**", "${base-path}/shared/spelling/**",
             "${base-path}/shared/english/**", "${base-path}/shared/pause/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pintail/}]
          allow: [pintail/shared/cdc, pintail/shared/glob, pintail/shared/spelling, pintail/shared/english]
        table:
          files: ["${base-path}/shared/table/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pintail/}]
          allow: [pintail/shared/cdc, pintail/shared/glob, pintail/shared/spelling, pintail/shared/english, pintail/shared/table]
        support:
          files:
            ["${base-path}/shared/config/**", "${base-path}/shared/secrets/**", "${base-path}/shared/telemetry/**",
             "${base-path}/shared/checkpoint/**", "${base-path}/shared/document/**", "${base-path}/infra/version/**",
             "${base-path}/infra/oldlibs/**", "${base-path}/shared/heap/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pintail/}]
          allow:
            [pintail/shared/cdc, pintail/shared/glob, pintail/shared/spelling, pintail/shared/english, pintail/shared/table,
             pintail/shared/config, pintail/shared/secrets, pintail/shared/telemetry, pintail/shared/checkpoint,
             pintail/shared/document, pintail/shared/pause, pintail/infra/version, pintail/infra/oldlibs]
        warehouse:
          files: ["${base-path}/shared/warehouse/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pintail/}]
          allow:
            [pintail/shared/cdc, pintail/shared/glob, pintail/shared/spelling, pintail/shared/english, pintail/shared/table,
             pintail/shared/config, pintail/shared/secrets, pintail/shared/telemetry, pintail/shared/checkpoint,
             pintail/shared/document, pintail/shared/pause, pintail/infra/version, pintail/infra/oldlibs,
             pintail/shared/warehouse]
        decoding:
          files: ["${base-path}/shared/debezium/**", "${base-path}/shared/source/**", "!$test"]
          list-mode: lax
          deny: [{pkg: pintail/}]
          allow:
            [pintail/shared/cdc, pintail/shared/glob, pintail/shared/spelling, pintail/shared/english, pintail/shared/table,
             pintail/shared/config, pintail/shared/secrets, pintail/shared/telemetry, pintail/shared/checkpoint,
             pintail/shared/document, pintail/shared/pause, pintail/infra/version, pintail/infra/oldlibs,
             pintail/shared/warehouse,
             pintail/shared/debezium, pintail/shared/source]
        kafka:
          files: ["${base-path}/shared/kafka/**", "!$test"]
          deny:
            [{pkg: pintail/shared/mongo}, {pkg: pintail/shared/verify}, {pkg: pintail/shared/mend}, {pkg: pintail/shared/notice},
             {pkg: pintail/shared/pipeline}, {pkg: pintail/shared/ops}, {pkg: pintail/infra/stack}, {pkg: pintail/shared/function},
             {pkg: pintail/infra/setup}, {pkg: pintail/functions}, {pkg: pintail/scripts}, {pkg: pintail/tests}]
        mongo:
          files: ["${base-path}/shared/mongo/**", "!$test"]
          deny:
            [{pkg: pintail/shared/verify}, {pkg: pintail/shared/mend}, {pkg: pintail/shared/pipeline}, {pkg: pintail/shared/ops},
             {pkg: pintail/infra/stack}, {pkg: pintail/shared/function}, {pkg: pintail/infra/setup}, {pkg: pintail/functions},
             {pkg: pintail/scripts}, {pkg: pintail/tests}, {pkg: pintail/shared/notice}]
        repair:
          files: ["${base-path}/shared/verify/**", "${base-path}/shared/mend/**", "${base-path}/shared/notice/**", "!$test"]
          deny:
            [{pkg: pintail/shared/pipeline}, {pkg: pintail/shared/ops}, {pkg: pintail/infra/stack},
             {pkg: pintail/shared/function}, {pkg: pintail/infra/setup}, {pkg: pintail/functions}, {pkg: pintail/scripts},
             {pkg: pintail/tests}]
        pipeline:
          files: ["${base-path}/shared/pipeline/**", "!$test"]
          deny:
            [{pkg: pintail/shared/ops}, {pkg: pintail/infra/stack}, {pkg: pintail/shared/function}, {pkg: pintail/infra/setup},
             {pkg: pintail/functions}, {pkg: pintail/scripts}, {pkg: pintail/tests}]
        ops:
          files: ["${base-path}/shared/ops/**", "${base-path}/infra/stack/**", "!$test"]
          deny:
            [{pkg: pintail/shared/function}, {pkg: pintail/infra/setup}, {pkg: pintail/functions}, {pkg: pintail/scripts},
             {pkg: pintail/tests}]
        function:
          files: ["${base-path}/shared/function/**", "!$test"]
          deny: [{pkg: pintail/infra/setup}, {pkg: pintail/functions}, {pkg: pintail/scripts}, {pkg: pintail/tests}]
        programs:
          files: ["${base-path}/infra/setup/**", "${base-path}/functions/**", "${base-path}/scripts/**", "!$test"]
          deny: [{pkg: pintail/tests}]
  exclusions:
    rules:
      - {linters: [forbidigo], path-except: "^shared/(cdc|table)/"}
      - {linters: [forbidigo], path: '_test\.go$'}
      - {linters: [lll], path: ^scripts/pintail/, source: 'help:"'} # Go cannot wrap a struct tag
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
