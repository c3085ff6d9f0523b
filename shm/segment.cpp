#include "shm/segment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "shm/bytes.h"
#include "shm/decimal.h"
#include "shm/hash.h"

namespace shmdis::shm {
namespace {

constexpr const char* kControlName = "control";
constexpr const char* kDataName = "data";
constexpr std::string_view kDoorbellPrefix = "doorbell-";

constexpr uint64_t round_to_huge_page(uint64_t value) { return (value + kHugePageBytes - 1) & ~(kHugePageBytes - 1); }

struct stat status_of(const Descriptor& file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) throw_errno("fstat");
  return status;
}

uint64_t size_of(const Descriptor& file) { return static_cast<uint64_t>(status_of(file).st_size); }

uint64_t checksum_of(const Header& header) {
  return hash_bytes(bytes_of(header).substr(0, offsetof(Header, checksum)), 0);
}

[[noreturn]] void throw_store_errno(std::string_view action, const std::string& directory) {
  const char* advice = errno == EACCES && action == "open"
                           ? ". Only its owner may, and the members of the group that its server's --shm-group names"
                           : "";
  throw StoreError(fmt::format("cannot {} the store at {}: {}{}", action, directory, std::strerror(errno), advice));
}

[[noreturn]] void throw_damaged(const std::string& directory, std::string_view cause) {
  throw StoreError(
      fmt::format("the store at {0} is damaged: {1}. It was left untouched. To discard it run `shmdis destroy {0}`, "
                  "or choose another --shm-dir",
                  directory, cause));
}

// /dev/shm is open to all, so anyone could have prepared the path in order to read or forge the data.
void require_private(const struct stat& status, const std::string& path) {
  if (status.st_uid != geteuid()) {
    throw StoreError(
        fmt::format("{} belongs to another user (uid {}). Remove it or choose another --shm-dir", path, status.st_uid));
  }
  // Segment::share_with decides anew which group may write the files.
  const mode_t forbidden = S_ISREG(status.st_mode) ? S_IWOTH : S_IWGRP | S_IWOTH;
  if (!S_ISLNK(status.st_mode) && (status.st_mode & forbidden) != 0) {
    throw StoreError(
        fmt::format("{0} is writable by other users. Run `chmod go-w {0}` or choose another --shm-dir", path));
  }
}

gid_t group_id(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;  // NOLINT(concurrency-mt-unsafe)
  const auto number = parse_integer(name);
  if (!number || *number < 0 || *number >= UINT32_MAX) throw StoreError(fmt::format("there is no group '{}'", name));
  return static_cast<gid_t>(*number);
}

std::string doorbell_name(uint32_t index) { return fmt::format("{}{}", kDoorbellPrefix, index); }

bool set_slot_lock(const Descriptor& file, int16_t type, uint32_t first, uint32_t count) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) throw_errno("locking a slot of the store");
  return false;
}

Descriptor open_control(const std::string& directory) {
  Descriptor file(open((directory + "/" + kControlName).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (!file && errno != ENOENT) throw_store_errno("open", directory);
  return file;
}

}  // namespace

Segment::Segment(std::string directory, Mode mode) : directory_(std::move(directory)) {
  open_files(mode);
  // The data file grows only after the magic number is written, so a store with neither holds nothing.
  uint64_t magic = 0;
  if (pread(control_file_.get(), &magic, sizeof magic, 0) < 0) throw_store_errno("read", directory_);
  if (magic == 0 && size_of(data_file_) == 0) {
    if (mode == Mode::open) throw StoreError(fmt::format("the store at {} was never finished", directory_));
    format();
  }
  map(read_header());
  flock(directory_file_.get(), LOCK_UN);
}

Segment::~Segment() {
  if (base_ != nullptr) munmap(base_, mapping_bytes_);
}

void Segment::open_files(Mode mode) {
  const bool create = mode == Mode::create;
  if (create) {
    std::error_code reported_by_mkdir;
    std::filesystem::create_directories(std::filesystem::path(directory_).parent_path(), reported_by_mkdir);
    if (mkdir(directory_.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_store_errno("create", directory_);
    struct stat link {};
    if (lstat(directory_.c_str(), &link) == 0 && link.st_uid != 0) require_private(link, directory_);
  }
  directory_file_ = Descriptor(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_file_) throw_store_errno("open", directory_);
  if (create) require_private(status_of(directory_file_), directory_);
  // Two processes may find the store missing at once.
  if (flock(directory_file_.get(), LOCK_EX) != 0) throw_store_errno("lock", directory_);

  const auto open_file = [&](const char* name, bool may_create) {
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | (may_create ? O_CREAT : 0);
    Descriptor file(openat(directory_file_.get(), name, flags, S_IRUSR | S_IWUSR));
    if (!file && errno == ENOENT && exists(directory_)) {
      throw_damaged(directory_, fmt::format("its file `{}` is missing", name));
    }
    if (!file) throw_store_errno("open", directory_);
    if (create) require_private(status_of(file), directory_ + "/" + name);
    return file;
  };
  const bool is_new = create && held_bytes(directory_) == 0;
  control_file_ = open_file(kControlName, is_new);
  data_file_ = open_file(kDataName, is_new);
}

void Segment::format() const {
  // Address space costs nothing, and having plenty keeps large values contiguous however the pool is fragmented.
  const auto memory_bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const uint64_t mapping_bytes = round_to_huge_page(std::clamp(4 * memory_bytes, uint64_t{16} << 30, kMaxMappingBytes));
  Header header{.magic = kMagic,
                .format_version = kFormatVersion,
                .header_bytes = sizeof(Header),
                .store_id = random_seed(),
                .hash_seed = random_seed(),
                .data_start = round_to_huge_page(kPageInfosStart + mapping_bytes / kPageBytes * sizeof(PageInfo)),
                .mapping_bytes = mapping_bytes};
  header.checksum = checksum_of(header);
  const PoolState pool{.lock = {.rank = UINT64_MAX},
                       .backed_limit_pages = page_of(mapping_bytes),
                       .frontier = page_of(header.data_start)};
  const Budget root_budget{.limit_pages = page_of(mapping_bytes)};

  const int file = control_file_.get();
  if (ftruncate(file, 0) != 0 || fallocate(file, 0, 0, sizeof(Control)) != 0 ||
      pwrite(file, &root_budget, sizeof root_budget, offsetof(Control, root_budget)) < 0 ||
      pwrite(file, &pool, sizeof pool, offsetof(Control, pool)) < 0 || pwrite(file, &header, sizeof header, 0) < 0) {
    throw_store_errno("create", directory_);
  }
}

Header Segment::read_header() const {
  Header header{};
  uint64_t seal = 0;
  Page frontier = 0;
  const int file = control_file_.get();
  if (pread(file, &header, sizeof header, 0) < 0 || pread(file, &seal, sizeof seal, offsetof(Control, seal)) < 0 ||
      pread(file, &frontier, sizeof frontier, offsetof(Control, pool) + offsetof(PoolState, frontier)) < 0) {
    throw_store_errno("read", directory_);
  }
  if (header.magic != kMagic) throw_damaged(directory_, "its header lacks the magic number");
  if (header.checksum != checksum_of(header)) throw_damaged(directory_, "its header fails its checksum");
  if (header.format_version != kFormatVersion) {
    throw OtherFormat(fmt::format("the store at {} has format version {}, and this program reads version {}",
                                  directory_, header.format_version, kFormatVersion),
                      seal);
  }
  const uint64_t pages = frontier - page_of(header.data_start);
  const uint64_t control_bytes = pages == 0 ? sizeof(Control) : kPageInfosStart + pages * sizeof(PageInfo);
  if (size_of(control_file_) < control_bytes || size_of(data_file_) < pages * kPageBytes) {
    throw_damaged(directory_, "its files are truncated");
  }
  return header;
}

void Segment::map(const Header& header) {
  // Aligned, so that the kernel can map huge pages.
  const uint64_t reserved_bytes = header.mapping_bytes + kHugePageBytes;
  void* reserved = mmap(nullptr, reserved_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) throw_store_errno("reserve address space (see `ulimit -v`) for", directory_);
  const auto address = reinterpret_cast<uintptr_t>(reserved);
  const uint64_t skipped_bytes = round_to_huge_page(address) - address;
  char* base = static_cast<char*>(reserved) + skipped_bytes;

  const auto map_file = [&](const Descriptor& file, Offset start, Offset end) {
    return mmap(base + start, end - start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(), 0) != MAP_FAILED;
  };
  if (!map_file(control_file_, 0, header.data_start) ||
      !map_file(data_file_, header.data_start, header.mapping_bytes)) {
    munmap(reserved, reserved_bytes);
    throw_store_errno("map", directory_);
  }
  munmap(reserved, skipped_bytes);
  munmap(base + header.mapping_bytes, kHugePageBytes - skipped_bytes);
  madvise(base, header.mapping_bytes, MADV_DONTDUMP);
  base_ = base;
  mapping_bytes_ = header.mapping_bytes;
}

const PageInfo* Segment::page_infos() const {
  return reinterpret_cast<const PageInfo*>(base_ + kPageInfosStart) - page_of(control().header.data_start);
}

bool Segment::exists(const std::string& directory) {
  return access((directory + "/" + kControlName).c_str(), F_OK) == 0 ||
         access((directory + "/" + kDataName).c_str(), F_OK) == 0;
}

bool Segment::in_use(const std::string& directory, uint32_t first_slot) {
  const Descriptor file = open_control(directory);
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first_slot, .l_len = kSlots - first_slot};
  return file && fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

uint64_t Segment::held_bytes(const std::string& directory) {
  uint64_t total = 0;
  for (const char* name : {kControlName, kDataName}) {
    struct stat status {};
    if (stat((directory + "/" + name).c_str(), &status) == 0) total += static_cast<uint64_t>(status.st_blocks) * 512;
  }
  return total;
}

uint64_t Segment::held_bytes() const {
  return static_cast<uint64_t>(status_of(control_file_).st_blocks + status_of(data_file_).st_blocks) * 512;
}

void Segment::destroy(const std::string& directory, uint32_t slots) {
  if (!exists(directory)) throw StoreError(fmt::format("there is no store at {}", directory));
  const Descriptor file = open_control(directory);
  if (file && !try_lock_slots(file, 0, slots)) {
    throw StoreError(
        fmt::format("the store at {} is in use. Stop its server first, and the programs attached to it", directory));
  }
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    const bool ours = name == kControlName || name == kDataName || (name == kUpgradeSocketName && entry.is_socket()) ||
                      (name.starts_with(kDoorbellPrefix) && entry.is_fifo());
    if (ours && unlink(entry.path().c_str()) != 0) throw_store_errno("remove", directory);
  }
  rmdir(directory.c_str());  // stays if it holds anything else
}

bool Segment::deleted() const { return status_of(control_file_).st_nlink == 0 || status_of(data_file_).st_nlink == 0; }

void Segment::share_with(const std::string& group) const {
  const gid_t id = group.empty() ? static_cast<gid_t>(-1) : group_id(group);
  const mode_t file_mode = group.empty() ? 0600 : 0660;
  const auto share = [&](const Descriptor& file, mode_t mode) {
    if (fchown(file.get(), static_cast<uid_t>(-1), id) != 0 || fchmod(file.get(), mode) != 0) {
      throw_store_errno(fmt::format("give the group '{}', of which this user must be a member,", group), directory_);
    }
  };
  share(control_file_, file_mode);
  share(data_file_, file_mode);

  if (!group.empty()) share(directory_file_, (status_of(directory_file_).st_mode & ALLPERMS) | S_IRGRP | S_IXGRP);
}

bool Segment::back(Offset start, uint64_t size_bytes) const {
  const Offset data_start = control().header.data_start;
  const bool is_data = start >= data_start;
  const int file = is_data ? data_file_.get() : control_file_.get();
  const auto position = static_cast<off_t>(is_data ? start - data_start : start);
  if (TEMP_FAILURE_RETRY(fallocate(file, 0, position, static_cast<off_t>(size_bytes))) != 0) return false;
  // One call is cheaper than a fault for each page.
  if (is_data) madvise(base_ + start, size_bytes, MADV_POPULATE_WRITE);
  return true;
}

void Segment::punch(Offset start, uint64_t size_bytes) const {
  fallocate(data_file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(start - control().header.data_start), static_cast<off_t>(size_bytes));
}

void Segment::make_huge(Offset start) const {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, which glibc names only from 2.37
  std::array<unsigned char, kHugePageBytes / kPageBytes> backed{};
  if (mincore(base_ + start, kHugePageBytes, backed.data()) != 0) return;
  if (std::all_of(backed.begin(), backed.end(), [](unsigned char flags) { return (flags & 1) != 0; })) {
    madvise(base_ + start, kHugePageBytes, kCollapse);
  }
}

Descriptor Segment::reopen_control() const {
  Descriptor file(open(fmt::format("/proc/self/fd/{}", control_file_.get()).c_str(), O_RDWR | O_CLOEXEC));
  if (!file) throw_store_errno("reopen (through /proc)", directory_);
  return file;
}

// A writer that is also a reader never gets SIGPIPE.
Descriptor Segment::find_doorbell(uint32_t index) const {
  constexpr int kFlags = O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW;
  return Descriptor(openat(directory_file_.get(), doorbell_name(index).c_str(), kFlags));
}

Descriptor Segment::open_doorbell(uint32_t index) const {
  mkfifoat(directory_file_.get(), doorbell_name(index).c_str(), S_IRUSR | S_IWUSR);
  Descriptor file = find_doorbell(index);
  const struct stat control = status_of(control_file_);
  if (!file || fchown(file.get(), static_cast<uid_t>(-1), control.st_gid) != 0 ||
      fchmod(file.get(), control.st_mode & ACCESSPERMS) != 0) {
    throw_store_errno("make a doorbell in", directory_);
  }
  return file;
}

void Segment::ring_doorbell(uint32_t index) const {
  if (const Descriptor file = find_doorbell(index)) std::ignore = write(file.get(), "", 1);
}

bool try_lock_slots(const Descriptor& control_file, uint32_t first, uint32_t count) {
  return set_slot_lock(control_file, F_WRLCK, first, count);
}

void unlock_slot(const Descriptor& control_file, uint32_t index) { set_slot_lock(control_file, F_UNLCK, index, 1); }

}  // namespace shmdis::shm
