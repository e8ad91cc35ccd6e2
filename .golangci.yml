version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [mitre]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
