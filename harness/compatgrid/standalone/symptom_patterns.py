"""Signs that a failure may be the host's doing. The judge and a bundle both go by these."""

from typing import NamedTuple

NO_DISK = 2**20  # bytes free, below which the disk is blamed for any failure
LOW_DISK = 256 * 2**20  # below which it is blamed for a failure that mentions it
KILLED = (-9, -15, 128 + 9, 128 + 15)  # by SIGKILL or SIGTERM; the last two as a shell reports it


class Patterns(NamedTuple):
    exception: str  # matches the start of `Type: message`
    words: str  # as a program that is not Python reports it, or a library that wraps the exception


FULL_DISK = Patterns(
    r"(OSError|IOError): \[Errno (28|122)\]|OperationalError: database or disk is full",
    r"(?i)No space left|Disk quota exceeded|disk is full|not enough (disk |free )?space|disk I/O error",
)
NO_NETWORK = Patterns(
    r"(ConnectionRefusedError|ConnectionResetError|RemoteDisconnected|gaierror|SSLCertVerificationError|ProxyError"
    r"|(Connect|Read)Timeout(Error)?|NameResolutionError|NewConnectionError|ConnectError|IncompleteRead)(:|$)"
    r"|(timeout|TimeoutError): (\[Errno 110\]|timed out|The \w+ operation timed out)|OSError: \[Errno (101|113)\]"
    r"|URLError: <urlopen error (\[|timed out|Tunnel)|(ConnectionError|MaxRetryError|SSLError): HTTPS?ConnectionPool"
    r"|HTTP(Status)?Error: (HTTP Error |\w+ error ')?(408|429|5\d\d)",
    r"failure in name resolution|Name or service not known|Could not resolve host|Network is unreachable"
    r"|Connection (refused|reset)|CERTIFICATE_VERIFY_FAILED|Tunnel connection failed|urlopen error \[|Read timed out"
    r"|HTTP Error (429|5\d\d)|Failed to connect to",
)
NO_WAY_OUT = r"failure in name resolution|Network is unreachable"  # the address was not the cell's own
# As psycopg, asyncpg and redis-py say that nothing listens at the usual place on this host.
_THIS_HOST = r"(localhost|127\.0\.0\.1|::1)"
NO_POSTGRESQL = (
    rf'{_THIS_HOST}["),]* port 5432 failed: (Connection refused|Cannot assign)'
    rf"|Connect call failed \('{_THIS_HOST}', 5432"
    r'|\.s\.PGSQL\.5432" failed: No such file'
)
NO_REDIS = rf"Error (111|99) connecting to {_THIS_HOST}:6379|Connect call failed \('{_THIS_HOST}', 6379"
PORT_IN_USE = Patterns(r"OSError: \[Errno 98\]", r"(?i)address already in use|EADDRINUSE")
NO_RESOURCES = Patterns(
    r"_?\w*MemoryError|(OSError|BlockingIOError): \[Errno (12|23|24)\]|RuntimeError: can't start new thread",
    r"Cannot allocate memory|Too many open files|can't start new thread|fork: .*Resource temporarily unavailable",
)
NO_PROGRAM = Patterns(
    r"FileNotFoundError: \[Errno 2\] No such file or directory: '([\w+-]+|/(usr/)?(local/)?s?bin/[^']+)'"
    r"|CalledProcessError: .*exit status 127",
    r"(?m)([\w./+-]+): (?:command )?not found$"
    r"|FileNotFoundError: \[Errno 2\] No such file or directory: '([\w+-]+|/\S*bin/[^']+)'",
)
NO_LIBRARY = Patterns(
    r"(ImportError|OSError): \S+: cannot open shared object", r"(\S+\.so[\d.]*): cannot open shared object"
)
NO_SYMBOL = r"\.so[\d.]*: undefined symbol: (\w+)"
ALL = (FULL_DISK, NO_NETWORK, PORT_IN_USE, NO_RESOURCES, NO_PROGRAM, NO_LIBRARY)
NOT_FOUND = r"(\S+): (?:command )?not found$"  # as a shell says it

# In the log of a build.
NO_COMPILER = (
    r"(unable to execute|command) '\S*(cc|\+\+|clang)'.*(No such file|Permission denied)"
    r"|\b(gcc|cc|g\+\+|make): (command )?not found|Unknown compiler|no Fortran compiler|No CMAKE_\w+_COMPILER"
    r"|No such file or directory: '(gcc|cc|g\+\+|c\+\+|make|cmake|git|cargo|rustc)'"
    r"|can't find Rust compiler|Rust not found|Rust package manager, is not installed|cannot execute .cc1"
)
BUILD_OUT_OF_MEMORY = r"Killed signal terminated|virtual memory exhausted|Cannot allocate memory|\bMemoryError"

# cuda/diagnoses.py says what these mean.
NO_CODE_FOR_GPU = (
    r"no kernel image is available|invalid value for --gpu-architecture|NO_BINARY_FOR_GPU|STATUS_ARCH_MISMATCH"
)
OLD_DRIVER = (
    r"driver version is insufficient|driver on your system is too old|UNSUPPORTED_PTX_VERSION"
    r"|PTX was compiled with an unsupported toolchain|forward compatibility was attempted"
)
TORCH_WITHOUT_CUDA = r"Torch not compiled with CUDA"
GPU_TAKEN_AWAY = r"Failed to initialize NVML: Unknown Error"
GPU_LOST = (
    r"no CUDA-capable device is detected|No CUDA GPUs are available|Found no NVIDIA driver|CUDA_ERROR_NO_DEVICE"
    r"|libcuda\.so\.1: cannot open|fallen off the bus|GPU is lost|uncorrectable ECC error"
    r"|CUDA unknown error|cudaErrorUnknown|system not yet initialized|unsupported display driver"
)
GPU_BUSY = r"busy or unavailable"
# In a stub cell's error. Old toolkits do not know the stub, and take it for a bad driver or for no device.
NEEDS_GPU = (
    r"driver is a stub library|ERROR_STUB_LIBRARY|cu[A-Z]\w+ returned error code 34|Found no NVIDIA driver"
    r"|cudaError(StubLibrary|InsufficientDriver|NoDevice|Unknown)|No CUDA GPUs are available"
)
GPU_OUT_OF_MEMORY = (
    r"CUDA (error: )?out of memory|OutOfMemoryError|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY"
    r"|STATUS_(ALLOC_FAILED|NOT_INITIALIZED)"
)
