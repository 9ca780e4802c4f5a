version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nilnesserr
    - reassign
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    misspell:
      mode: restricted # comments only: names and messages follow NVIDIA's spelling
    revive:
      # var-naming is left out: types and constants keep NVIDIA's names.
      rules:
        - name: atomic
        - name: context-keys-type
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unconditional-recursion
        - name: unreachable-code
        - name: waitgroup-by-value
    staticcheck:
      checks:
        - all
        - -QF* # refactorings, not findings
        - -ST1000 # misses a package comment that sits behind a build tag
        - -ST1003 # NVIDIA's names
        - -ST1020 # ST1020 to ST1022 repeat revive's exported
        - -ST1021
        - -ST1022
    usetesting:
      os-temp-dir: false
  exclusions:
    generated: strict
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      - linters: [errcheck]
        path: _test\.go$
        text: '\.Close` is not checked'
      # A command can do nothing about a terminal that it cannot write to.
      - linters: [errcheck]
        path: (^|/)(cmd|examples|bench)/
        text: '`fmt\.Fprint'
      # Nobody outside the module reads the documentation of these.
      - linters: [revive]
        path: ^(internal|gen)/
        text: '^exported: exported'
      # The bindings cover deprecated functions too, and the tests call them.
      - linters: [staticcheck]
        path: (_test\.go$|^internal/sim/)
        text: '^SA1019: .*driver\.'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
