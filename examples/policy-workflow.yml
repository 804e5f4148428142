# Reviews a policy on each pull request. Copy this to .github/workflows/, set POLICY, and set the
# repository variables AVPOL_REPOSITORY and AVPOL_COMMIT to the copy of avpol that you trust.
#
# A wider policy fails the check. To accept the widening, someone who may change the repository's
# variables puts the digest from the job's summary in APPROVED_WIDENING, and runs the job again.
name: policy

on: pull_request

permissions:
  contents: read
  security-events: write

env:
  POLICY: deployment.avpol
  APPROVED: ${{ vars.APPROVED_WIDENING }}

jobs:
  review:
    runs-on: ubuntu-24.04
    steps:
      - name: Check out the change
        uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check out its base
        uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .policy-base
          persist-credentials: false
      - name: Check out avpol
        uses: actions/checkout@v7
        with:
          repository: ${{ vars.AVPOL_REPOSITORY }}
          ref: ${{ vars.AVPOL_COMMIT }}
          path: .avpol
          persist-credentials: false
      - name: Install GCC 16 from conda-forge
        id: gcc
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: gcc
          create-args: gcc=16
          init-shell: none
          generate-run-shell: false
      - name: Build avpc
        id: build
        working-directory: .avpol
        env:
          CC: ${{ steps.gcc.outputs.environment-path }}/bin/gcc
        # The flags select the runner's headers and libraries instead of conda's sysroot.
        # avpc needs the packages of `make demo`; only avp-netguard needs clang-22.
        run: |
          scripts/setup demo
          multiarch=$(uname -m)-linux-gnu
          make build/bin/avpc \
            CPPFLAGS="--sysroot=/ -idirafter /usr/include/$multiarch" \
            LDFLAGS="--sysroot=/ -B/usr/lib/$multiarch"
          echo "$PWD/build/bin" >>"$GITHUB_PATH"

      # Each of these runs even if an earlier one has failed.
      - name: Lint
        run: avpc lint "$POLICY" --format sarif >policy.sarif
      - name: Show the findings on their lines
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: policy.sarif
      - name: Compare with the base
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: avpc diff ".policy-base/$POLICY" "$POLICY" ${APPROVED:+--approve "$APPROVED"} --format markdown >>"$GITHUB_STEP_SUMMARY"
      - name: Write the report
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: avpc explain "$POLICY" --format html >policy.html
      - name: Keep the report
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: policy-report
          path: policy.html
