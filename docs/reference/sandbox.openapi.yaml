openapi: 3.1.0
info:
  title: avp-sandbox
  version: "1"
  description: |
    Confined tool calls. Begin a turn, make calls in it, and end it. sandbox.md explains the limits.

    A request that is not valid HTTP, is over `head_size` or `body_size`, or has a method that no
    path takes gets status 400, 413 or 501 with a body that is not JSON.
servers:
  - url: http://{sandbox}:8710
    variables:
      sandbox: { default: 127.0.0.1, description: "In a deployment, the sandbox's name." }
security:
  - token: []

paths:
  /healthz:
    get:
      operationId: health
      summary: Liveness check. Needs no token.
      security: []
      responses:
        "200":
          description: The server is up.
          content:
            application/json:
              schema: { type: object }

  /v1/status:
    get:
      operationId: status
      summary: What is enforced. Check `confined` and `digest` before serving an agent.
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        "401": { $ref: "#/components/responses/Refused" }

  /v1/tools:
    get:
      operationId: tools
      summary: The built-in and declared tools, as tool definitions for a model.
      responses:
        "200":
          description: The tools.
          content:
            application/json:
              schema:
                type: object
                required: [tools]
                properties:
                  tools: { type: array, items: { $ref: "#/components/schemas/Tool" } }
        "401": { $ref: "#/components/responses/Refused" }

  /v1/turns/{key}:
    parameters:
      - $ref: "#/components/parameters/Key"
    put:
      operationId: beginTurn
      summary: Begins a turn with an empty workspace. Its owner may repeat this while it is open.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [owner]
              additionalProperties: false
              properties:
                owner: { $ref: "#/components/schemas/Owner" }
      responses:
        "200":
          description: The turn is open.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Turn" }
        "400": { $ref: "#/components/responses/Refused" }
        "401": { $ref: "#/components/responses/Refused" }
        "403": { $ref: "#/components/responses/Refused" }
        "410": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Refused" }
        "500": { $ref: "#/components/responses/Refused" }
    delete:
      operationId: endTurn
      summary: Stops the turn's calls and removes its workspace. Any well-formed key succeeds.
      responses:
        "204": { description: The turn has ended. }
        "400": { $ref: "#/components/responses/Refused" }
        "401": { $ref: "#/components/responses/Refused" }

  /v1/turns/{key}/calls:
    parameters:
      - $ref: "#/components/parameters/Key"
    post:
      operationId: call
      summary: Runs a tool in an open turn. Closing or half-closing the connection ends the call.
      requestBody: { $ref: "#/components/requestBodies/Call" }
      responses:
        "200": { $ref: "#/components/responses/Result" }
        "400": { $ref: "#/components/responses/Refused" }
        "401": { $ref: "#/components/responses/Refused" }
        "403": { $ref: "#/components/responses/Refused" }
        "404": { $ref: "#/components/responses/Refused" }
        "410": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Refused" }
        "500": { $ref: "#/components/responses/Refused" }

  /v1/calls:
    post:
      operationId: singleCall
      summary: Runs a tool in a temporary turn, which ends with the call.
      requestBody: { $ref: "#/components/requestBodies/Call" }
      responses:
        "200": { $ref: "#/components/responses/Result" }
        "400": { $ref: "#/components/responses/Refused" }
        "401": { $ref: "#/components/responses/Refused" }
        "404": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Refused" }
        "500": { $ref: "#/components/responses/Refused" }

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: |
        The secret NAME.token. With `token from MASTER` it is the hex HMAC-SHA256 of `sandbox:NAME`
        under the master.

  parameters:
    Key:
      name: key
      in: path
      required: true
      description: A random key that the client generates for each turn.
      schema: { type: string, pattern: "^[0-9a-f]{32}$" }

  requestBodies:
    Call:
      required: true
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Call" }
          example: { owner: user-1, tool: bash, input: { arguments: [echo hello] } }

  responses:
    Result:
      description: The call was accepted. `outcome` says how it ended.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Result" }
    Refused:
      description: Nothing ran.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Refusal" }

  schemas:
    Owner:
      description: The user on whose behalf the turn runs. Their turns share `user_disk`.
      type: string
      minLength: 1
      maxLength: 256

    Turn:
      type: object
      required: [workspace, expires_in_ms]
      properties:
        workspace: { type: string, description: The directory in which the turn's calls run. }
        expires_in_ms: { type: integer }

    Call:
      type: object
      required: [owner, tool]
      additionalProperties: false
      properties:
        owner: { $ref: "#/components/schemas/Owner" }
        tool: { type: string }
        input:
          description: Must match the tool's `input_schema`. Empty by default; a null member counts as absent.
          anyOf:
            - $ref: "#/components/schemas/DeclaredInput"
            - $ref: "#/components/schemas/ReadInput"
            - $ref: "#/components/schemas/ListInput"
            - $ref: "#/components/schemas/GlobInput"
            - $ref: "#/components/schemas/GrepInput"
        probe: { $ref: "#/components/schemas/Probe" }

    Probe:
      description: |
        For `avpc check`, and refused unless the request comes from 127.0.0.1 inside a deployed
        container. avp-probe runs in place of the tool's command, under the tool's profile, and
        `input` is a DeclaredInput. What is `spent` counts as used already.
      type: object
      additionalProperties: false
      properties:
        landlock_alone:
          description: Without the tool's own filter. Only for `bind` and `connect`.
          type: boolean
        spent_time: { type: integer, minimum: 0, description: In milliseconds. }
        spent_output: { type: integer, minimum: 0 }
        spent_turn_disk: { type: integer, minimum: 0 }
        spent_user_disk: { type: integer, minimum: 0 }

    DeclaredInput:
      type: object
      additionalProperties: false
      properties:
        arguments:
          description: Appended to the tool's command, unchanged.
          type: array
          items: { type: string }
        stdin: { type: string }

    ReadInput:
      description: Prints lines of a file, byte for byte.
      type: object
      required: [path]
      additionalProperties: false
      properties:
        path: { type: string, description: "Absolute, or from the workspace." }
        offset: { type: integer, minimum: 1, description: "The first line, counted from 1." }
        limit: { type: integer, minimum: 1 }

    ListInput:
      description: Prints a directory's entries, sorted, one per line. Directories end in a slash.
      type: object
      additionalProperties: false
      properties:
        path: { type: string, default: . }
        offset: { type: integer, minimum: 1 }
        limit: { type: integer, minimum: 1 }

    GlobInput:
      description: Prints the paths that match, sorted, one per line.
      type: object
      required: [pattern]
      additionalProperties: false
      properties:
        pattern: { type: string, description: "With `*`, `?`, `[...]` and `**`." }
        path: { type: string, description: Where a relative pattern starts. }
        offset: { type: integer, minimum: 1 }
        limit: { type: integer, minimum: 1 }

    GrepInput:
      description: Prints PATH:LINE:TEXT for each line that matches.
      type: object
      required: [pattern]
      additionalProperties: false
      properties:
        pattern: { type: string, description: A Perl-compatible regular expression. }
        path: { type: string, default: ., description: "A file, or a directory to search." }
        glob: { type: string, description: "Only files that match this, such as `*.csv`." }
        ignore_case: { type: boolean }
        offset: { type: integer, minimum: 1 }
        limit: { type: integer, minimum: 1 }

    Result:
      type: object
      required:
        - outcome
        - exit_code
        - signal
        - message
        - orphans_killed
        - stdout
        - stderr
        - truncated
        - duration_ms
        - disk_bytes
        - files
        - refused_files
      additionalProperties: false
      properties:
        outcome:
          description: Determined by the server. A tool's output and exit status cannot change it.
          enum:
            - exited
            - signaled
            - time_limit
            - output_limit
            - resource_limit # cpu_time or file_size
            - disk_limit # the workspace has been emptied, and the turn is still open
            - turn_ended # on request or at turn_time, before the call was answered
            - canceled # the client hung up
            - not_confined # this and the next two: nothing ran
            - not_found
            - not_executable
            - relay_failed
        exit_code:
          description: |
            With `exited` only. A built-in tool that fails exits with 1, and its stderr names the
            errno, as in "/proc: Permission denied (EACCES)".
          type: [integer, "null"]
        signal: { type: [integer, "null"], description: With `signaled` and `resource_limit` only. }
        message:
          description: |
            The server's description of the outcome. May be empty. Even with `exited`, it reports
            killed orphans and names a resource limit that the call appears to have hit.
          type: string
        orphans_killed:
          description: The processes that outlived the tool's command and were killed.
          type: integer
          minimum: 0
        stdout: { type: string, description: Each byte that is not UTF-8 is U+FFFD here. }
        stderr: { type: string }
        stdout_base64:
          description: The exact bytes. Present only when they are not UTF-8.
          type: string
          contentEncoding: base64
        stderr_base64: { type: string, contentEncoding: base64 }
        truncated:
          description: The output limit was reached, or a built-in tool has more than `limit`.
          type: boolean
        duration_ms: { type: number }
        disk_bytes: { type: integer, description: The turn's disk usage at the last measurement. }
        files:
          description: Taken from $VESSEL_OUTBOX, sorted by name.
          type: array
          items:
            type: object
            required: [name, media_type, size, content_base64]
            properties:
              name: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._ -]{0,127}$" }
              media_type: { enum: [text/csv, application/pdf, image/png, image/svg+xml] }
              size: { type: integer }
              content_base64: { type: string, contentEncoding: base64 }
        refused_files:
          description: The rejected outbox files, up to 32 entries.
          type: array
          items:
            type: object
            required: [name, reason]
            properties:
              name: { type: string }
              reason:
                enum:
                  - name
                  - link
                  - not_a_file
                  - type
                  - content
                  - unreadable
                  - outbox_file_size
                  - outbox_call_files
                  - outbox_turn_files
                  - outbox_turn_size
                  - interrupted # last changed while a call ran that was then killed
                  - not_a_folder # the outbox itself had been replaced

    Refusal:
      type: object
      required: [error, message]
      properties:
        error:
          enum:
            - bad_request # 400
            - malformed_key # 400
            - unauthorized # 401
            - other_owner # 403
            - unknown_tool # 404
            - unknown_turn # 404: never begun, or ended long ago or by a restart
            - unknown_path # 404
            - wrong_method # 405
            - turn_ended # 410
            - busy # 429: too many open turns or waiting calls
            - system_error # 500
        message: { type: string }

    Tool:
      type: object
      required: [name, description, built_in, input_schema]
      properties:
        name: { type: string }
        description: { type: string }
        built_in: { type: boolean }
        input_schema: { type: object, description: The JSON Schema of a call's `input`. }

    Status:
      type: object
      required:
        - sandbox
        - version
        - digest
        - confined
        - own_profile
        - landlock_abi
        - self_test
        - limits
        - outbox_types
        - turns
        - running_calls
        - queued_calls
        - dropped_log_lines
      additionalProperties: false
      properties:
        sandbox: { type: string }
        version: { type: string }
        digest:
          description: The SHA-256 of the enforced records of the bundle that is loaded.
          type: string
          pattern: "^[0-9a-f]{64}$"
        confined:
          description: Calls are confined, and every check of the self-test passed.
          type: boolean
        own_profile:
          description: The server itself is under its container's file rules.
          type: boolean
        landlock_abi: { type: integer, description: 0 without Landlock. }
        self_test:
          description: The operations of the startup self-test.
          type: array
          items:
            type: object
            required: [check, passed, result]
            properties:
              check: { type: string }
              passed: { type: boolean }
              result: { type: string, description: "`ok`, or the name of an errno." }
        limits:
          description: By their names in the policy, in bytes, milliseconds or counts.
          type: object
          additionalProperties: { type: integer }
        outbox_types: { type: array, items: { enum: [csv, pdf, png, svg] } }
        turns: { type: integer }
        running_calls: { type: integer }
        queued_calls: { type: integer }
        dropped_log_lines:
          description: Log lines dropped since the server started, because the log was not read.
          type: integer
