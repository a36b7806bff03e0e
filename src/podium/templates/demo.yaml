connectors:
  tracker:
    use: webhook
    sources:
      labeled:
        sign: { secret: "${WEBHOOK_SECRET}" }
        title: "{{.body.title}}"
  web: { use: web }

checks:
  tests: { type: command, command: [<<python>>, -m, unittest] }

triggers:
  - name: demo
    on: tracker.labeled
    filter: body.label == ai-ready
    repo: <<repo>>
    steps:
      - id: fix
        type: agent
        prompt: "Fix this issue.\n\n# {{.title}}\n\n{{.body.text}}"
        gate: { run: [tests] }
        push: true
      - id: review
        uses: web.ask
        options: { prompt: "Create a branch with this fix?", allow_revise: false }
