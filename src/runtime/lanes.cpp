#include "runtime/lanes.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/error.hpp"

namespace tercel {

Flight::Flight(std::shared_ptr<FlightBoard> board, Bindings::Ports ports, StopCheck should_stop, bool keeps_order)
    : board_(std::move(board)),
      ports_(std::move(ports)),
      should_stop_(std::move(should_stop)),
      keeps_order_(keeps_order) {}

Flight::~Flight() {
  std::unique_lock lock(board_->mutex);
  cancel_locked();
  board_->has_ended.wait(lock, [&] { return std::ranges::count(board_->running, this) == 0; });
}

const std::vector<Tensor>& Flight::wait() {
  std::unique_lock lock(board_->mutex);
  board_->has_ended.wait(lock, [&] { return has_ended_; });
  if (error_) std::rethrow_exception(error_);
  return outputs_;
}

bool Flight::wait_for(std::chrono::duration<double> time) {
  // More would overflow the clock.
  constexpr std::chrono::duration<double> longest = std::chrono::years(100);
  std::unique_lock lock(board_->mutex);
  if (!(time.count() > 0)) return has_ended_;
  return board_->has_ended.wait_for(lock, std::min(time, longest), [&] { return has_ended_; });
}

void Flight::cancel() {
  const std::scoped_lock lock(board_->mutex);
  cancel_locked();
}

void Flight::cancel_locked() {
  is_cancelled_ = true;
  if (has_ended_ || std::erase(board_->waiting, this) == 0) return;
  error_ = std::make_exception_ptr(RunHooks::cancelled());
  has_ended_ = true;
  board_->has_ended.notify_all();
}

Lanes::Lanes(PlanCache& plans, const Team& team, Device device)
    : plans_(plans), team_(team), device_(std::move(device)), uses_accelerator_(!device_.is_host()) {}

Lanes::~Lanes() {
  {
    const std::scoped_lock lock(board_->mutex);
    is_closing_ = true;
    while (!board_->waiting.empty()) board_->waiting.back()->cancel_locked();
    for (Flight* flight : board_->running) flight->cancel_locked();
  }
  board_->may_start.notify_all();
  for (const auto& lane : lanes_) lane->thread.join();
}

// One run has all the CPU's threads at work. On an accelerator, one uploads, one is handed over, one computes and one
// downloads.
size_t Lanes::most_at_once(const Flight& flight) const { return uses_accelerator_ && !flight.keeps_order_ ? 4 : 1; }

void Lanes::add_lane(const Bindings& bindings) try {
  auto lane = std::make_unique<Lane>(Lane{{plans_, device_, bindings.variables()}, {plans_, team_}});
  lanes_.reserve(lanes_.size() + 1);
  board_->running.reserve(lanes_.size() + 1);
  lane->thread = std::thread(&Lanes::serve, this, std::ref(*lane));
  lanes_.push_back(std::move(lane));
} catch (const std::system_error& error) {
  fail(ErrorKind::out_of_memory, "cannot start a thread: ", error.what());
}

std::unique_ptr<Flight> Lanes::start(const Bindings& bindings, StopCheck should_stop) {
  auto flight = std::make_unique<Flight>(board_, bindings.ports(), std::move(should_stop), bindings.has_state());
  {
    const std::scoped_lock lock(board_->mutex);
    const size_t wanted = std::min(board_->waiting.size() + board_->running.size() + 1, most_at_once(*flight));
    if (lanes_.size() < wanted) add_lane(bindings);
    board_->waiting.push_back(flight.get());
  }
  board_->may_start.notify_one();
  return flight;
}

void Lanes::wait_until_idle() {
  std::unique_lock lock(board_->mutex);
  board_->has_ended.wait(lock, [&] { return board_->waiting.empty() && board_->running.empty(); });
}

void Lanes::serve(Lane& lane) {
  FlightBoard& board = *board_;
  std::vector<std::shared_ptr<void>> queues;
  const auto has_room = [&] {
    return !board.waiting.empty() && board.running.size() < most_at_once(*board.waiting[0]);
  };
  std::unique_lock lock(board.mutex);
  for (;;) {
    board.may_start.wait(lock, [&] { return is_closing_ || has_room(); });
    if (is_closing_) return;
    Flight& flight = *board.running.emplace_back(board.waiting.front());
    board.waiting.pop_front();
    if (has_room()) board.may_start.notify_one();
    lock.unlock();
    fly(flight, lane, queues);
    lock.lock();
    if (!flight.error_) uses_accelerator_ = lane.executor.uses_accelerator();
    flight.has_ended_ = true;
    std::erase(board.running, &flight);
    board.has_ended.notify_all();
  }
}

void Lanes::fly(Flight& flight, Lane& lane, std::vector<std::shared_ptr<void>>& queues) const {
  lane.bindings.swap_ports(flight.ports_);
  try {
    while (queues.size() < team_.members.size()) {
      Accelerator* accelerator = team_.members[queues.size()].accelerator;
      queues.push_back(accelerator ? accelerator->own_queue() : nullptr);
    }
    const StopCheck should_stop = [&] {
      return flight.is_cancelled_ || (flight.should_stop_ && flight.should_stop_());
    };
    lane.executor.run(lane.bindings, {&should_stop});
    flight.outputs_ = lane.bindings.results();
  } catch (...) {
    flight.error_ = std::current_exception();
  }
  lane.bindings.swap_ports(flight.ports_);
}

PendingRun::PendingRun(std::unique_ptr<Flight> flight) : flight_(std::move(flight)) {}
PendingRun::PendingRun(PendingRun&& other) noexcept = default;
PendingRun& PendingRun::operator=(PendingRun&& other) noexcept = default;
PendingRun::~PendingRun() = default;
const std::vector<Tensor>& PendingRun::wait() const { return flight_->wait(); }
bool PendingRun::wait_for(std::chrono::duration<double> time) const { return flight_->wait_for(time); }
void PendingRun::cancel() const { flight_->cancel(); }

}  // namespace tercel
