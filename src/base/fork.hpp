// The child of a fork has only the thread that forked. What the others were changing stays half done, and locked.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace tercel {

// How many forks lie between the program's start and this process.
int generation();

// Guards a cache, such that a fork need not wait for it: if another thread held the lock then, the child leaks the
// content and begins with an empty one. One thread may hold it several times.
template <class Content>
class LockedCache {
 public:
  class Access {
   public:
    Access(std::recursive_mutex& mutex, Content& content) : lock_(mutex), content_(content) {}
    Content& operator*() const { return content_; }
    Content* operator->() const { return &content_; }

   private:
    std::scoped_lock<std::recursive_mutex> lock_;
    Content& content_;
  };

  ~LockedCache() { recover(); }

  Access lock() {
    recover();
    return {mutex_, content_};
  }

 private:
  void recover();

  std::atomic<int> generation_ = generation();
  std::recursive_mutex mutex_;
  Content content_;
};

// A child finds it unlocked.
std::mutex& recovery_mutex();

template <class Content>
void LockedCache<Content>::recover() {
  if (generation_ == generation()) return;
  const std::scoped_lock alone(recovery_mutex());
  if (generation_ == generation()) return;
  if (mutex_.try_lock()) {
    mutex_.unlock();
  } else {
    std::construct_at(&content_);
    std::construct_at(&mutex_);
  }
  generation_ = generation();
}

}  // namespace tercel
