#include "runtime/lanes.hpp"

#include <algorithm>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/budget.hpp"
#include "base/error.hpp"

namespace tercel {

Flight::Flight(std::shared_ptr<FlightBoard> board, Bindings::Ports ports, StopCheck should_stop, bool has_state)
    : board_(std::move(board)), ports_(std::move(ports)), should_stop_(std::move(should_stop)), has_state_(has_state) {}

Flight::~Flight() {
  std::unique_lock lock(board_->mutex);
  cancel_locked();
  board_->has_ended.wait(lock, [&] { return std::ranges::count(board_->running, this) == 0; });
}

std::unique_lock<std::mutex> Flight::lock_board() {
  if (is_inherited()) invalid_argument("the run began before a fork, and belongs to the parent");
  return std::unique_lock(board_->mutex);
}

const std::vector<Tensor>& Flight::wait() {
  std::unique_lock lock = lock_board();
  board_->has_ended.wait(lock, [&] { return has_ended_; });
  within(Budget::current(), [&] {
    if (!has_begun_) throw RunHooks::cancelled();
    if (error_) std::rethrow_exception(error_);
  });
  return ports_.results;
}

bool Flight::wait_for(std::chrono::duration<double> time) {
  // More would overflow the clock.
  constexpr std::chrono::duration<double> longest = std::chrono::years(100);
  std::unique_lock lock = lock_board();
  if (!(time.count() > 0)) return has_ended_;
  return board_->has_ended.wait_for(lock, std::min(time, longest), [&] { return has_ended_; });
}

void Flight::cancel() {
  const std::unique_lock lock = lock_board();
  cancel_locked();
}

void Flight::cancel_locked() {
  is_cancelled_ = true;
  if (has_ended_ || std::erase(board_->waiting, this) == 0) return;
  has_ended_ = true;
  board_->has_ended.notify_all();
}

Lanes::Lanes(PlanCache& plans, const Team& team, const Device& device, const std::shared_ptr<StateCells>& variables) {
  // One uploads, one is handed over, one computes and one downloads. Only those in use take memory.
  constexpr size_t count = 4;
  while (lanes_.size() < count) lanes_.push_back({{plans, device, variables}, {plans, team}});
  // The thread has nobody to tell if it runs out of memory between runs.
  board_->running.reserve(count);
  in_the_air_.reserve(count);
  try {
    thread_ = std::thread(&Lanes::serve, this);
  } catch (const std::system_error& error) {
    fail(ErrorKind::out_of_memory, "cannot start a thread: ", error.what());
  }
}

Lanes::~Lanes() {
  {
    const std::scoped_lock lock(board_->mutex);
    is_closing_ = true;
    while (!board_->waiting.empty()) board_->waiting.back()->cancel_locked();
    for (Flight* flight : board_->running) flight->cancel_locked();
  }
  board_->has_work.notify_one();
  thread_.join();
}

std::unique_ptr<Flight> Lanes::start(const Bindings& bindings, StopCheck should_stop) {
  auto flight = std::make_unique<Flight>(board_, bindings.ports(), std::move(should_stop), bindings.has_state());
  {
    const std::scoped_lock lock(board_->mutex);
    board_->waiting.push_back(flight.get());
  }
  board_->has_work.notify_one();
  return flight;
}

void Lanes::wait_until_idle() {
  std::unique_lock lock(board_->mutex);
  board_->has_ended.wait(lock, [&] { return board_->waiting.empty() && board_->running.empty(); });
}

void Lanes::serve() {
  FlightBoard& board = *board_;
  const auto may_take_off = [&] {
    return !board.waiting.empty() && board.running.size() < (board.waiting[0]->has_state_ ? 1 : lanes_.size());
  };
  for (Naps naps;; land_those_done()) {
    std::unique_lock lock(board.mutex);
    if (board.running.empty()) {
      board.has_work.wait(lock, [&] { return is_closing_ || may_take_off(); });
      if (is_closing_) return;
    } else if (!board.has_work.wait_for(lock, naps.next(), may_take_off)) {
      continue;
    }
    Flight& flight = *board.running.emplace_back(board.waiting.front());
    board.waiting.pop_front();
    flight.has_begun_ = true;
    lock.unlock();
    take_off(*std::ranges::find(lanes_, nullptr, &Lane::flight), flight);
    naps = {};
  }
}

// Unless the flight has failed already.
template <class Work>
void Lanes::attempt(Lane& lane, const Work& work) {
  Flight& flight = *lane.flight;
  if (flight.error_) return;
  const SideQueue::Use use(lane.queues);
  try {
    work([&] { return flight.is_cancelled_ || (flight.should_stop_ && flight.should_stop_()); });
  } catch (...) {
    flight.error_ = std::current_exception();
    lane.executor.settle();
  }
}

void Lanes::take_off(Lane& lane, Flight& flight) {
  lane.flight = &flight;
  lane.bindings.swap_ports(flight.ports_);
  attempt(lane, [&](const auto& /*should_stop*/) { lane.open_queues(); });
  attempt(lane, [&](const auto& should_stop) {
    // A long run, such as a loop, must not hold up the results of those before it.
    const StopCheck between_steps = [&, is_long = stop_after(std::chrono::milliseconds(1))] {
      if (!in_the_air_.empty() && is_long()) land_those_done();
      return should_stop();
    };
    lane.executor.begin(lane.bindings, {&between_steps});
  });
  in_the_air_.push_back(&lane);
}

void Lanes::land_those_done() {
  std::erase_if(in_the_air_, [&](Lane* lane) {
    bool is_done = true;
    attempt(*lane, [&](const auto& should_stop) {
      if (!std::ranges::all_of(lane->queues, &SideQueue::is_idle)) return void(is_done = false);
      const StopCheck between_steps = should_stop;
      lane->executor.end(lane->bindings, {&between_steps});
    });
    if (!is_done) return false;
    Flight& flight = *std::exchange(lane->flight, nullptr);
    lane->bindings.swap_ports(flight.ports_);
    const std::scoped_lock lock(board_->mutex);
    flight.has_ended_ = true;
    std::erase(board_->running, &flight);
    board_->has_ended.notify_all();
    return true;
  });
}

void Lanes::Lane::open_queues() {
  const std::vector<Member>& members = executor.team().members;
  queues.reserve(members.size());
  while (own_queues.size() < members.size()) {
    Accelerator* accelerator = members[own_queues.size()].accelerator;
    own_queues.push_back(accelerator ? accelerator->side_queue() : nullptr);
    if (accelerator) queues.push_back(own_queues.back().get());
  }
}

PendingRun::PendingRun(std::unique_ptr<Flight> flight) : flight_(std::move(flight)) {}
PendingRun::PendingRun(PendingRun&& other) noexcept = default;

PendingRun& PendingRun::operator=(PendingRun&& other) noexcept {
  const PendingRun replaced(std::exchange(flight_, std::move(other.flight_)));
  return *this;
}

PendingRun::~PendingRun() {
  if (flight_ && flight_->is_inherited()) std::ignore = flight_.release();
}

const std::vector<Tensor>& PendingRun::wait() const { return flight_->wait(); }
bool PendingRun::wait_for(std::chrono::duration<double> time) const { return flight_->wait_for(time); }
void PendingRun::cancel() const { flight_->cancel(); }

}  // namespace tercel
