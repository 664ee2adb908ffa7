# What Genkit's Go runtime does, written as cases in the format that spec_test.go reads.
# A field that is expected to be ~ must be absent.
parts:
  - &ask { message: &question { role: user, content: [{ text: question }] } }
  - &detach { message: *question, detach: true }
  - &reply { message: &answer { role: model, content: [{ text: answer }] }, finishReason: stop }
  - &turn { type: send, inputs: [*ask], modelResponses: [*reply] }
  - &deploy { name: restartTool, ref: d1, input: { action: deploy } }
  - &pause
    type: send
    inputs: [*ask]
    modelResponses: [{ message: { role: model, content: [{ toolRequest: *deploy }] }, finishReason: stop }]
    expectOutput:
      finishReason: interrupted
      message: { content: [{ toolRequest: *deploy, metadata: { interrupt: { requiresConfirmation: true } } }] }
    captureSnapshotId: paused
  - &approve { resume: { restart: [{ toolRequest: *deploy, metadata: { resumed: { approved: true } } }] } }
  - &invalid { status: INVALID_ARGUMENT }
  - &precondition { status: FAILED_PRECONDITION }
  - &missing { status: NOT_FOUND }

tests:
  - name: model chunks come before the end of their turn
    agent: promptAgent
    steps:
      - type: send
        inputs: [*ask, *ask]
        modelResponses: [*reply, *reply]
        streamChunks:
          - [{ content: [{ text: ans }] }, { content: [{ text: wer }] }]
          - [{ role: model, content: [{ text: answer }] }]
        expectChunks:
          - modelChunk: { role: model, index: 0, content: [{ text: ans }] }
          - modelChunk: { role: model, index: 0, content: [{ text: wer }] }
          - turnEnd: { finishReason: stop, snapshotId: ~ }
          - modelChunk: { role: model, index: 0, content: [{ text: answer }] }
          - turnEnd: { finishReason: stop }

  - name: the model's finish reason reaches chunk, output and snapshot
    agent: promptAgentWithStore
    steps:
      - <<: *turn
        modelResponses: [{ message: *answer, finishReason: length }]
        expectChunks: [{ turnEnd: { finishReason: length } }]
        expectOutput: { finishReason: length, state: ~, error: ~ }
        captureSnapshotId: cut
      - { type: getSnapshotData, snapshotId: '{{cut}}', expectSnapshot: { status: completed, finishReason: length, parentId: ~ } }

  - name: a restart runs the tool
    agent: promptAgentWithRestartTool
    steps:
      - *pause
      - { <<: *turn, init: { snapshotId: '{{paused}}' }, inputs: [*approve], expectOutput: *reply, captureSnapshotId: done }
      - type: getSnapshotData
        snapshotId: '{{done}}'
        expectSnapshot:
          parentId: '{{paused}}'
          stateContains:
            messages:
              - *question
              - { role: model, content: [{ toolRequest: *deploy }] }
              - { role: tool, content: [{ toolResponse: { ref: d1, output: { result: 'confirmed: deploy' } } }] }
              - *answer

  - name: a rejected resume leaves the interrupt open
    agent: promptAgentWithRestartTool
    steps:
      - *pause
      - type: send
        init: { snapshotId: '{{paused}}' }
        inputs: [{ resume: { restart: [{ toolRequest: { <<: *deploy, ref: other } }] } }]
        expectOutput: { finishReason: failed, errorContains: *invalid, snapshotId: '{{paused}}' }
      - { <<: *turn, init: { snapshotId: '{{paused}}' }, inputs: [*approve], expectOutput: *reply }

  - name: seeded state is continued, under its own session ID
    agent: customAgentWithCustomState
    steps:
      - type: send
        init:
          state:
            sessionId: seeded
            messages: [*question, *answer]
            custom: { counter: 41 }
            artifacts: &notes [{ name: notes, parts: [{ text: kept }] }]
        inputs: [*ask]
        expectOutput:
          sessionId: seeded
          hasSnapshotId: false
          stateContains: { sessionId: seeded, custom: { counter: 42 }, artifacts: *notes, messages: [*question, *answer, *question] }

  - name: a generated session ID lasts
    agent: promptAgent
    steps:
      - { <<: *turn, init: { state: { messages: [*question, *answer] } }, captureSessionId: id, captureState: state }
      - { <<: *turn, init: { state: '{{state}}' }, expectOutput: { sessionId: '{{id}}', stateContains: { sessionId: '{{id}}' } } }

  - name: each turn's first patch replaces the document
    agent: customAgentWithCustomStateStore
    steps:
      - type: send
        inputs: [*ask, *ask]
        expectChunks:
          - customPatch: [{ op: replace, path: '', value: { counter: 1 } }]
          - turnEnd: {}
          - customPatch: [{ op: replace, path: '', value: { counter: 2 } }]
          - turnEnd: {}

  - name: an abort leaves a completed snapshot as it is
    agent: promptAgentWithStore
    steps:
      - { <<: *turn, captureSnapshotId: plain }
      - { type: abort, snapshotId: '{{plain}}', expectPreviousStatus: completed }
      - { <<: *turn, init: { snapshotId: '{{plain}}' }, inputs: [*detach], captureSnapshotId: run }
      - { type: waitUntilCompleted, snapshotId: '{{run}}', expectSnapshot: { status: completed, finishReason: stop } }
      - { type: abort, snapshotId: '{{run}}', expectPreviousStatus: completed }
      - { <<: *turn, init: { snapshotId: '{{run}}' }, expectOutput: *reply }

  - name: unknown and missing IDs
    agent: promptAgentWithStore
    steps:
      - { type: abort, snapshotId: no-such-snapshot, expectPreviousStatus: ~ }
      - { type: abort, snapshotId: 0f8fad5b-d9cb-469f-a165-70867728950e, expectPreviousStatus: ~ }
      - { type: getSnapshotData, sessionId: no-such-session, expectError: *missing }
      - { type: waitUntilCompleted, snapshotId: no-such-snapshot, expectError: *missing }
      - { <<: *turn, init: { snapshotId: no-such-snapshot }, expectError: *missing }
      - { type: getSnapshotData, expectError: *invalid }
      - { type: waitUntilCompleted, expectError: *invalid }
      - { type: abort, expectError: *invalid }

  - name: IDs that do not belong together
    agent: promptAgentWithStore
    steps:
      - { <<: *turn, init: { sessionId: mine }, captureSnapshotId: mine }
      - { <<: *turn, init: { sessionId: yours } }
      - { <<: *turn, init: { sessionId: yours, snapshotId: '{{mine}}' }, expectError: *invalid }
      - { <<: *turn, init: { sessionId: nobodys, snapshotId: '{{mine}}' }, expectError: *invalid }
      - { <<: *turn, init: { sessionId: mine, state: {} }, expectError: *invalid }
      - { type: getSnapshotData, sessionId: yours, snapshotId: '{{mine}}', expectError: *invalid }
      - { type: getSnapshotData, sessionId: mine, expectSnapshot: { snapshotId: '{{mine}}' } }

  - name: what needs a store
    agent: promptAgent
    steps:
      - { <<: *turn, init: { snapshotId: any }, expectError: *precondition }
      - { <<: *turn, inputs: [*detach], expectOutput: { finishReason: failed, errorContains: *precondition } }

  - name: a session follows its latest branch
    agent: promptAgentWithStore
    steps:
      - { <<: *turn, captureSnapshotId: root, captureSessionId: id }
      - { <<: *turn, init: { snapshotId: '{{root}}' }, inputs: [*ask, *ask], modelResponses: [*reply, *reply] }
      - { <<: *turn, init: { snapshotId: '{{root}}' }, captureSnapshotId: branch }
      - { type: getSnapshotData, sessionId: '{{id}}', expectSnapshot: { snapshotId: '{{branch}}', parentId: '{{root}}' } }
      - { <<: *turn, init: { sessionId: '{{id}}' } }
      - { type: getSnapshotData, sessionId: '{{id}}', metadataOnly: true, expectSnapshot: { parentId: '{{branch}}', state: ~ } }

  - name: a pending snapshot is the latest, and cannot be continued
    agent: customAgentBlocking
    steps:
      - { type: send, inputs: [*detach], expectOutput: { finishReason: detached }, captureSnapshotId: run, captureSessionId: id }
      - { type: getSnapshotData, sessionId: '{{id}}', expectSnapshot: { snapshotId: '{{run}}', status: pending } }
      - { type: send, init: { snapshotId: '{{run}}' }, inputs: [*ask], expectError: *precondition }
      - { type: abort, snapshotId: '{{run}}', expectPreviousStatus: pending }
      - { type: waitUntilCompleted, snapshotId: '{{run}}', expectSnapshot: { status: aborted, finishReason: aborted } }

  - name: a detach takes the queued inputs along
    agent: customAgentWithCustomStateStore
    steps:
      - { type: send, inputs: [*ask, *ask, *detach], expectOutput: { finishReason: detached }, captureSnapshotId: run }
      - { type: waitUntilCompleted, snapshotId: '{{run}}', expectSnapshot: { status: completed, stateContains: { custom: { counter: 3 } } } }

  - name: a failed turn is an output
    agent: customAgentFailing
    steps:
      - type: send
        inputs: [*ask]
        expectOutput: { finishReason: failed, errorContains: { message: intentional failure }, error: { status: INTERNAL } }

  - name: a failed turn returns the caller's state, and an empty input retries it
    agent: promptAgent
    steps:
      - type: send
        inputs: [*ask, *ask]
        modelResponses: [*reply]
        expectOutput: { finishReason: failed, stateContains: { messages: [*question, *answer] } }
        captureState: state
      - <<: *turn
        init: { state: '{{state}}' }
        inputs: [{}]
        expectOutput: { finishReason: stop, stateContains: { messages: [*question, *answer, *question, *answer] } }

  - name: a connection without inputs runs no turn
    agent: promptAgentWithStore
    steps:
      - { type: send, expectChunks: [], expectOutput: { hasSnapshotId: false, error: ~ } }
      - { <<: *turn, captureSnapshotId: last, captureSessionId: id }
      - { type: send, init: { sessionId: '{{id}}' }, expectChunks: [], expectOutput: { snapshotId: '{{last}}', sessionId: '{{id}}' } }
