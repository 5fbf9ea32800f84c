# SPDX-License-Identifier: GPL-2.0
#
# The repository as a GitHub action: see Documentation/ci.md. Inputs reach the steps only as
# environment variables, since an expression inside a script would be read as code.

name: vhca
description: Run commands in a VM that has an RDMA adapter made of software

inputs:
  run:
    description: Commands for bash in the VM. Without any, the action only sets vhca-run up
    default: ''
  kernel:
    description: The guest's kernel, if not the runner's default
    default: ''
  bus:
    description: virtual or pci
    default: virtual
  nodes:
    description: How many guests to start on one link. Each runs the commands
    default: ''
  timeout:
    description: Seconds after which the commands are ended, or 0 for no limit
    default: '0'
  working-directory:
    description: Where the commands run
    default: .
  cache:
    description: Whether to keep the downloads and builds between jobs, true or false
    default: 'true'

outputs:
  logs:
    description: The directory that gets the console logs of failed runs
    value: ${{ steps.install.outputs.logs }}

runs:
  using: composite
  steps:
    - name: Put vhca-run on the PATH
      id: install
      shell: bash
      env:
        INPUT_KERNEL: ${{ inputs.kernel }}
        INPUT_CACHE: ${{ inputs.cache }}
      run: '"$GITHUB_ACTION_PATH/scripts/install/action" install'

    - name: Restore the downloads and builds
      id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.paths }}
        key: ${{ steps.install.outputs.key }}

    - name: Download and build what is missing
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_KERNEL: ${{ inputs.kernel }}
      run: '"$GITHUB_ACTION_PATH/scripts/install/action" prepare'

    # Before the commands, so that a job which fails fills the cache too.
    - name: Save the downloads and builds
      if: inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.paths }}
        key: ${{ steps.install.outputs.key }}

    - name: Run the commands
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_KERNEL: ${{ inputs.kernel }}
        INPUT_BUS: ${{ inputs.bus }}
        INPUT_NODES: ${{ inputs.nodes }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
      run: '"$GITHUB_ACTION_PATH/scripts/install/action" run'
