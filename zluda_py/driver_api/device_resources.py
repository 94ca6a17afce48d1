"""Green Contexts: the resources that one is made of."""

import ctypes
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from typing import Annotated

from zluda_py.core import green_contexts
from zluda_py.core.context import Scope
from zluda_py.core.gpus import gpu_at
from zluda_py.core.green_contexts import ALIGNMENT, Share, WorkQueues
from zluda_py.driver_api.context_management import open_scope
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Handle, In, InOut, Int, Out, UInt, UInt64, c_layout
from zluda_py.status import Status

BACKFILL = 1  # the one flag of a group that needs no locality domains


class ResourceType(IntEnum):
    INVALID = 0
    SM = 1
    WORKQUEUE_CONFIG = 1000
    WORKQUEUE = 10000  # stands for the configuration that it was made with


class SplitFlags(IntFlag):
    IGNORE_SM_COSCHEDULING = 1
    MAX_POTENTIAL_CLUSTER_SIZE = 2


@c_layout
class CUdevSmResource(ctypes.Structure):
    smCount: UInt
    minSmPartitionSize: UInt
    smCoscheduledAlignment: UInt
    flags: UInt


@c_layout
class CUdevWorkqueueConfigResource(ctypes.Structure):
    device: Int
    wqConcurrencyLimit: UInt
    sharingScope: UInt


@c_layout
class CUdevResource(ctypes.Structure):
    type: Int
    share: UInt64  # a handle, in the part that is the driver's
    padding: Annotated[bytes, ctypes.c_char * 80]
    sm: CUdevSmResource
    rest: Annotated[bytes, ctypes.c_char * 32]

    @property
    def wqConfig(self) -> CUdevWorkqueueConfigResource:
        """It shares a union with `sm`."""
        return CUdevWorkqueueConfigResource.from_buffer(self.sm)


@c_layout
class GroupParameters(ctypes.Structure):
    smCount: UInt
    coscheduledSmCount: UInt
    preferredCoscheduledSmCount: UInt
    flags: UInt
    rest: Annotated[bytes, ctypes.c_char * 48]


class Description(Handle):
    """CUdevResourceDesc. No call destroys one, or a resource, so equal ones are made only once."""

    invalid_status = Status.INVALID_VALUE

    def __init__(self, share: Share) -> None:
        self.share = share


_descriptions: dict[Share, Description] = {}


@driver.export()
def cuDeviceGetDevResource(device: Int, resource: Out[CUdevResource], kind: Int) -> None:
    _report(Share.of_device(gpu_at(device)), resource, kind)


@driver.export("cuCtxGetDevResource", "cuGreenCtxGetDevResource")
def cuCtxGetDevResource(context: Scope, resource: Out[CUdevResource], kind: Int) -> None:
    _report(Share.of_scope(open_scope(context)), resource, kind)


@driver.export()
def cuStreamGetDevResource(stream: AnyStream, resource: Out[CUdevResource], kind: Int) -> None:
    if kind != ResourceType.SM:
        raise CudaError(Status.INVALID_RESOURCE_TYPE)
    _report(Share.of_scope(stream.scope), resource, kind)


@driver.export()
def cuDevSmResourceSplitByCount(
    results: Out[CUdevResource] | None,
    count: InOut[UInt],
    whole: CUdevResource,
    remainder: Out[CUdevResource] | None,
    flags: SplitFlags,
    least: UInt,
) -> None:
    share = _share_in(whole)
    available = len(share.multiprocessors)
    require(least <= available)
    if share.parent:
        raise CudaError(Status.INVALID_RESOURCE_CONFIGURATION)
    unit = 1 if SplitFlags.IGNORE_SM_COSCHEDULING in flags else ALIGNMENT
    size = min(max(least + -least % unit, unit), available)
    if results is None:
        count.set(available // size)
        return
    require(count.get())
    groups = min(count.get(), available // size)
    _hand_out(share.split([size] * groups), results, remainder)
    count.set(groups)


@driver.export()
def cuDevSmResourceSplit(
    results: Out[CUdevResource] | None,
    count: UInt,
    whole: CUdevResource,
    remainder: Out[CUdevResource] | None,
    flags: UInt,
    parameters: In[GroupParameters],
) -> None:
    """A group that asks for no size gets all that is left, and is told how much that is."""
    share, groups = _share_in(whole), parameters.get_all(count)
    require(count and not flags)
    left = len(share.multiprocessors)
    for group in groups:
        require(group.smCount <= len(share.multiprocessors) and group.smCount % ALIGNMENT == 0)
        require(group.coscheduledSmCount in (0, ALIGNMENT) and group.flags <= BACKFILL)
        if group.smCount > left:
            raise CudaError(Status.INVALID_RESOURCE_CONFIGURATION)
        group.smCount = group.smCount or left - left % ALIGNMENT
        left -= group.smCount
    if results:
        _hand_out(share.split([group.smCount for group in groups]), results, remainder)


@driver.export()
def cuDevResourceGenerateDesc(
    description: Out[Description], resources: In[CUdevResource], count: UInt
) -> None:
    require(count)
    given = resources.get_all(count)
    shares = [_share_in(each) for each in given if each.type == ResourceType.SM]
    queues = [_queues_in(each) for each in given if each.type != ResourceType.SM]
    share = green_contexts.merged(shares) if shares else Share.of_device(queues[0].gpu)
    if queues:
        if len(queues) > 1 or queues[0].gpu is not share.gpu:
            raise CudaError(Status.INVALID_RESOURCE_CONFIGURATION)
        share = share._replace(work_queues=queues[0].work_queues)
    description.set(_described(share))


def _report(share: Share, resource: Out[CUdevResource], kind: int) -> None:
    if kind == ResourceType.SM:
        resource.set(_resource_of(share))
    elif kind == ResourceType.WORKQUEUE_CONFIG:
        answer = CUdevResource(kind)
        config = answer.wqConfig
        config.device = share.gpu.ordinal
        config.wqConcurrencyLimit, config.sharingScope = share.work_queues
        resource.set(answer)
    elif kind == ResourceType.WORKQUEUE:
        resource.set(CUdevResource(kind, _described(share).handle))
    else:
        raise CudaError(Status.INVALID_RESOURCE_TYPE)


def _hand_out(
    shares: Sequence[Share], results: Out[CUdevResource], remainder: Out[CUdevResource] | None
) -> None:
    results.set_all(map(_resource_of, shares[:-1]))
    if remainder:
        remainder.set(_resource_of(shares[-1]))


def _resource_of(share: Share) -> CUdevResource:
    count = len(share.multiprocessors)
    if not count:
        return CUdevResource(ResourceType.INVALID)
    counts = CUdevSmResource(count, min(count, ALIGNMENT), 1 if count % ALIGNMENT else ALIGNMENT)
    return CUdevResource(ResourceType.SM, _described(share).handle, sm=counts)


def _share_in(resource: CUdevResource) -> Share:
    if resource.type != ResourceType.SM:
        raise CudaError(Status.INVALID_RESOURCE_TYPE)
    return Description.from_handle(resource.share).share


def _queues_in(resource: CUdevResource) -> Share:
    if resource.type == ResourceType.WORKQUEUE:
        return Description.from_handle(resource.share).share
    if resource.type != ResourceType.WORKQUEUE_CONFIG:
        raise CudaError(Status.INVALID_RESOURCE_TYPE)
    config = resource.wqConfig
    require(config.sharingScope <= 1)
    return Share(
        gpu_at(config.device),
        (),
        work_queues=WorkQueues(config.wqConcurrencyLimit, bool(config.sharingScope)),
    )


def _described(share: Share) -> Description:
    return _descriptions.setdefault(share, Description(share))
