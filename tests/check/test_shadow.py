"""A script under the check sees the same files as without it, and the real ones stay as they were."""

import ctypes
import sys

import pytest
from checking import report_of
from file_histories import assert_same_in_the_shadow

from loaderbench.check.guard import syscalls


@pytest.mark.parametrize("kernel", ["no_landlock", "bare"])
def test_random_file_operations_give_the_same_in_the_shadow(tmp_path, kernel):
    assert_same_in_the_shadow(tmp_path, sys.executable, kernel, count=200)


@pytest.mark.parametrize("kernel", ["new", "bare"])
def test_a_replaced_function_can_be_sent_to_each_spawned_worker(tmp_path, kernel):
    script = (
        "import os, pickle; assert all(pickle.loads(pickle.dumps(one)) is one for one in [os.stat, open] * 2)"
    )
    report = report_of(tmp_path, "--", "python", "-c", script, python=sys.executable, kernel=kernel)
    assert report["error"].startswith("No loader was seen")


@pytest.mark.parametrize("machine", syscalls.AUDIT_ARCHITECTURES)
def test_the_system_calls_have_the_numbers_that_libseccomp_knows(machine):
    number_of = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name_arch
    architecture = ctypes.c_uint32(syscalls.AUDIT_ARCHITECTURES[machine])
    for call in syscalls.INTERCEPTED:
        known = number_of(architecture, call.name.encode())
        assert getattr(call, machine) == (known if known >= 0 else None), call.name
