// usage: fuzzer --TARGET CORPUS [LIBFUZZER_OPTION...]
//
// CORPUS is a directory, which is made if need be and given the target's seeds, or else one input to run again.
#include <fmt/core.h>

#include <filesystem>

#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

using namespace shmdis::test;

namespace {

const FuzzTarget* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are libFuzzer's names.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::vector<std::string> words(*arguments, *arguments + *count);
  std::string names;
  for (const FuzzTarget* target :
       {&kRespTarget, &kConfigTarget, &kRangesTarget, &kMsgpackTarget, &kRestoreTarget, &kSnapshotTarget,
        &kCommandsTarget, &kMapTarget, &kShipmentTarget, &kPrimaryTarget}) {
    names += fmt::format(" --{}", target->name);
    if (words.size() > 2 && words[1] == fmt::format("--{}", target->name)) chosen = target;
  }
  if (chosen == nullptr) {
    fmt::print(stderr, "usage: fuzzer TARGET CORPUS [LIBFUZZER_OPTION...]\ntargets:{}\n", names);
    std::exit(2);
  }
  if (std::filesystem::is_regular_file(words[2])) return 0;
  std::filesystem::create_directories(words[2]);
  int number = 0;
  for (const std::string& seed : chosen->seeds()) write_file(fmt::format("{}/seed-{}", words[2], ++number), seed);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Random random(seed);
  if (chosen->mutate == nullptr || random.percent(15)) return LLVMFuzzerMutate(data, size, most);
  std::string input(data, data + size);
  chosen->mutate(input, random);
  return input.copy(reinterpret_cast<char*>(data), most);
}
}
// NOLINTEND(readability-identifier-naming)
