#include "import/package/zip.hpp"

#include <dlfcn.h>
#include <minizip/unzip.h>

#include <algorithm>

#include "base/budget.hpp"
#include "base/error.hpp"

namespace tercel::package {
namespace {

void* minizip_symbol(const char* name) {
  static void* const library = dlopen("libminizip.so.1", RTLD_NOW | RTLD_LOCAL);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr)
    unsupported("reading a zip needs libminizip.so.1 (Debian's libminizip1); install it, or unpack the zip");
  return symbol;
}

#define TERCEL_MINIZIP(function) reinterpret_cast<decltype(&(function))>(minizip_symbol(#function))

// Bytes in memory, as the file that minizip reads.
struct Stream {
  SharedBytes content;
  uint64_t position = 0;

  zlib_filefunc64_def functions() {
    return {.zopen64_file = [](void* self, const void* /*name*/, int /*mode*/) { return self; },
            .zread_file = [](void* self, void* /*file*/, void* to,
                             uLong count) { return static_cast<Stream*>(self)->read(to, count); },
            .ztell64_file = [](void* self, void* /*file*/) -> ZPOS64_T { return static_cast<Stream*>(self)->position; },
            .zseek64_file = [](void* self, void* /*file*/, ZPOS64_T offset,
                               int origin) { return static_cast<Stream*>(self)->seek(offset, origin); },
            .zclose_file = [](void* /*self*/, void* /*file*/) { return 0; },
            // It is asked only after a short read.
            .zerror_file = [](void* /*self*/, void* /*file*/) { return 1; },
            .opaque = this};
  }

  uLong read(void* to, uLong count) {
    count = std::min<uint64_t>(count, content.bytes.size() - position);
    std::copy_n(content.bytes.data() + position, count, static_cast<std::byte*>(to));
    position += count;
    return count;
  }

  int64_t seek(uint64_t offset, int origin) {
    offset += origin == ZLIB_FILEFUNC_SEEK_END ? content.bytes.size() : origin == ZLIB_FILEFUNC_SEEK_CUR ? position : 0;
    if (offset > content.bytes.size()) return -1;
    position = offset;
    return 0;
  }
};

void expect(bool is_sound) {
  if (!is_sound) invalid_model("the zip is corrupt");
}

}  // namespace

std::optional<Zip> Zip::open(SharedBytes bytes) {
  Zip zip;
  zip.most_bytes_ =
      limits().unpacked > 0 ? limits().unpacked : std::max<uint64_t>(uint64_t{64} << 20, 100 * bytes.bytes.size());
  const auto stream = std::make_shared<Stream>(Stream{std::move(bytes)});
  zlib_filefunc64_def functions = stream->functions();
  const auto close = TERCEL_MINIZIP(unzClose);
  unzFile file = TERCEL_MINIZIP(unzOpen2_64)("", &functions);
  if (file == nullptr) return std::nullopt;
  zip.handle_ = {file, [stream, close](void* opened) { close(opened); }};
  std::string name(UINT16_MAX, '\0');
  for (int status = TERCEL_MINIZIP(unzGoToFirstFile)(file); status == UNZ_OK;
       status = TERCEL_MINIZIP(unzGoToNextFile)(file)) {
    unz_file_info64 info{};
    unz64_file_pos place{};
    expect(TERCEL_MINIZIP(unzGetCurrentFileInfo64)(file, &info, name.data(), name.size(), nullptr, 0, nullptr, 0) ==
               UNZ_OK &&
           TERCEL_MINIZIP(unzGetFilePos64)(file, &place) == UNZ_OK);
    zip.members_[name.substr(0, info.size_filename)] = {place.pos_in_zip_directory, place.num_of_file};
  }
  return zip;
}

SharedBytes Zip::read(const std::string& name) {
  unzFile file = handle_.get();
  const unz64_file_pos place{members_.at(name).first, members_.at(name).second};
  unz_file_info64 info{};
  expect(TERCEL_MINIZIP(unzGoToFilePos64)(file, &place) == UNZ_OK &&
         TERCEL_MINIZIP(unzGetCurrentFileInfo64)(file, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  if ((info.flag & 1U) != 0 || (info.compression_method != 0 && info.compression_method != Z_DEFLATED)) {
    unsupported("it is encrypted, or compressed by another method than deflate");
  }
  const uint64_t size = info.uncompressed_size;
  if (size > most_bytes_ - bytes_read_)
    unsupported(size, " unpacked bytes, after ", bytes_read_, ", are above the limit unpacked=", most_bytes_);
  bytes_read_ += size;
  const auto data = allocate_bytes(static_cast<int64_t>(size));
  expect(TERCEL_MINIZIP(unzOpenCurrentFile)(file) == UNZ_OK);
  for (uint64_t done = 0; done < size;) {
    const int count =
        TERCEL_MINIZIP(unzReadCurrentFile)(file, data.get() + done, std::min<uint64_t>(size - done, 1U << 30U));
    expect(count > 0);
    done += count;
  }
  // Closing compares the checksum.
  expect(TERCEL_MINIZIP(unzCloseCurrentFile)(file) == UNZ_OK);
  return {{data.get(), size}, data};
}

}  // namespace tercel::package
