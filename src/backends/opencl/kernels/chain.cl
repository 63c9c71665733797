// Kernels run in one launch, each as a link. A link's work-groups are shared among its tickets, which the real
// work-groups take in order. So whatever one waits for is already under way, however few the device runs at once.
const int id = OWN_ITEM;
int ticket = -1;

#if HAS_PTX
// Counter 0 gives out the tickets, and the others count those that a link has finished.
local int taken;
#define COUNTER(number) (counters + (number) * COUNTER_SPACING)
#define NEXT_TICKET                                    \
  if (id == GROUP - 1) taken = atomic_inc(COUNTER(0)); \
  barrier(CLK_LOCAL_MEM_FENCE);                        \
  ticket = taken;
#define SIGNAL(link) \
  if (id == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(COUNTER(link)) : "memory");
#define AWAIT(link, tickets)                     \
  for (int done = 0; id == 0 && done < tickets;) \
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(done) : "l"(COUNTER(link)) : "memory");
#define PREFETCH(address, bytes)                                                                         \
  _Pragma("unroll 1") for (int at = (group * GROUP + id) * 128; at < bytes; at += tickets * GROUP * 128) \
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address + at));
#else
// OpenCL has no way for work-groups to meet, so there is only one.
#define NEXT_TICKET ++ticket;
#define SIGNAL(link)
#define AWAIT(link, tickets)
#define PREFETCH(address, bytes)
#endif

#define MEET barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#define LINK(first_ticket, ticket_count, groups, prefetches, waits, calls, signal) \
  while (ticket < first_ticket + ticket_count) {                                   \
    const int tickets = ticket_count;                                              \
    int group = ticket - first_ticket;                                             \
    prefetches waits MEET                                                          \
    do {                                                                           \
      calls                                                                        \
    } while (groups > tickets && (group += tickets) < groups);                     \
    signal NEXT_TICKET                                                             \
  }

NEXT_TICKET
LINKS
#if HAS_PTX
// The last work-group to leave clears the counters for the next launch.
if (ticket == TICKETS + get_num_groups(0) - 1)
  for (int link = id; link <= LINK_COUNT; link += GROUP) *COUNTER(link) = 0;
#endif
