; Loops whose chunks are fetched one by one: `__kmpc_dispatch_init_*` and `_next_*`.
;
; Chunks are numbered from 0, and a thread's ticket is the number of the one that it runs. Under a
; static schedule it counts its tickets itself. Otherwise it draws them from a counter of 32 bits,
; since NVIDIA's GPUs add 64 bits in shared memory only by a loop.
;
; No loop has a barrier on entry, so after `nowait` a team may be in several at once. Each thread
; numbers the loops that it meets, and the number picks one of 16 desks. The last thread to leave a
; desk clears it. Only a thread that is 16 loops ahead of another waits.

; In words: the desks, the number of loops that all threads have left, and a byte for each thread
; with the number of its next loop. A desk has the next ticket, the ticket whose turn it is in an
; ordered loop, and the number of threads that have left.
@loops = internal addrspace(3) global [305 x i32] undef, align 4

define internal ptr addrspace(3) @loops.word(i32 %index) {
  %word = getelementptr inbounds i32, ptr addrspace(3) @loops, i32 %index
  ret ptr addrspace(3) %word
}

; Ahead of the barrier that starts a team of `%threads`: clears every `%step`th word from `%first`.
define internal void @loops.clear(i1 %needed, i32 %threads, i32 %first, i32 %step) {
entry:
  br i1 %needed, label %start, label %done
start:
  %bytes = add nuw nsw i32 %threads, 199
  %words = lshr i32 %bytes, 2
  br label %test
test:
  %index = phi i32 [ %first, %start ], [ %next, %clear ]
  %more = icmp ult i32 %index, %words
  br i1 %more, label %clear, label %done
clear:
  %word = call ptr addrspace(3) @loops.word(i32 %index)
  store i32 0, ptr addrspace(3) %word, align 4
  %next = add nuw nsw i32 %index, %step
  br label %test
done:
  ret void
}

define internal void @loops.clear.together(i1 %needed) {
entry:
  br i1 %needed, label %clear, label %done
clear:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %threads = call i32 @ompir.gpu.block.dim.x()
  call void @loops.clear(i1 true, i32 %threads, i32 %thread, i32 %threads)
  br label %done
done:
  ret void
}

; Starts a kernel that is one region from its first instruction.
define void @__ompir_loops_begin(i1 %has.loops, i1 %has.doacross) {
  call void @loops.clear.together(i1 %has.loops)
  call void @progress.clear.own(i1 %has.doacross)
  call void @ompir.gpu.barrier()
  ret void
}

define internal ptr addrspace(3) @desk.next.loop() {
  %thread = call i32 @ompir.gpu.thread.id.x()
  %numbers = call ptr addrspace(3) @loops.word(i32 49)
  %own = getelementptr inbounds i8, ptr addrspace(3) %numbers, i32 %thread
  ret ptr addrspace(3) %own
}

; Whether all threads have left the loop that last had the desk for the one of this number.
define internal i1 @desk.is.clear(i8 %narrow) {
entry:
  %number = zext i8 %narrow to i32
  %count = call ptr addrspace(3) @loops.word(i32 48)
  %ended = load atomic i32, ptr addrspace(3) %count syncscope("workgroup") acquire, align 4
  %lead = sub i32 %number, %ended
  %excess = and i32 %lead, 240
  %is.clear = icmp eq i32 %excess, 0
  br i1 %is.clear, label %clear, label %wait
wait:
  call void @ompir.gpu.sleep(i32 256)
  ret i1 false
clear:
  ret i1 true
}

; Where a lane must not spin, the linker calls this ahead of a loop until it gives true.
define i1 @__ompir_desk_try() {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %alone, label %several
alone:
  ret i1 true
several:
  %own = call ptr addrspace(3) @desk.next.loop()
  %number = load i8, ptr addrspace(3) %own, align 1
  %is.clear = call i1 @desk.is.clear(i8 %number)
  ret i1 %is.clear
}

; Gives the index of the first word of the desk for this thread's next loop.
define internal i32 @desk.enter() {
entry:
  %own = call ptr addrspace(3) @desk.next.loop()
  %narrow = load i8, ptr addrspace(3) %own, align 1
  %following = add i8 %narrow, 1
  store i8 %following, ptr addrspace(3) %own, align 1
  br label %look
look:
  %is.clear = call i1 @desk.is.clear(i8 %narrow)
  br i1 %is.clear, label %done, label %look
done:
  %number = zext i8 %narrow to i32
  %desk = and i32 %number, 15
  %index = mul nuw nsw i32 %desk, 3
  ret i32 %index
}

define internal ptr addrspace(3) @desk.word(ptr %state, i32 %offset) {
  %desk = call i32 @state.get.i32(ptr %state, i32 7)
  %index = add nuw nsw i32 %desk, %offset
  %word = call ptr addrspace(3) @loops.word(i32 %index)
  ret ptr addrspace(3) %word
}

define internal void @desk.leave(ptr %state) {
entry:
  %leavers = call ptr addrspace(3) @desk.word(ptr %state, i32 2)
  %before = atomicrmw add ptr addrspace(3) %leavers, i32 1 syncscope("workgroup") acq_rel, align 4
  %after = add i32 %before, 1
  %size = call i32 @team.size()
  %is.last = icmp eq i32 %after, %size
  br i1 %is.last, label %clear, label %done
clear:
  %tickets = call ptr addrspace(3) @desk.word(ptr %state, i32 0)
  %turn = call ptr addrspace(3) @desk.word(ptr %state, i32 1)
  store atomic i32 0, ptr addrspace(3) %tickets syncscope("workgroup") monotonic, align 4
  store atomic i32 0, ptr addrspace(3) %turn syncscope("workgroup") monotonic, align 4
  store atomic i32 0, ptr addrspace(3) %leavers syncscope("workgroup") monotonic, align 4
  %count = call ptr addrspace(3) @loops.word(i32 48)
  %ended = atomicrmw add ptr addrspace(3) %count, i32 1 syncscope("workgroup") release, align 4
  br label %done
done:
  ret void
}

; The linker gives the calls of a loop a stack slot for its state, in cells of 8 bytes:
;
;   0 the lower bound    2 the size of a chunk    4 how many chunks are one longer
;   1 the upper bound    3 the number of chunks   5 under a static schedule, the next ticket
;
;   6 the policy: 1 tickets are drawn, 2 several at once, 4 the loop is ordered. With 0 it has no desk
;   7 the desk
;
; and for an ordered loop:
;
;   8 the ticket    9 by how much this thread has yet to advance the turn    10 the chunk's iterations to come

define internal iN @state.get.iN(ptr %state, i32 %index) {
  %cell = getelementptr inbounds i64, ptr %state, i32 %index
  %value = load iN, ptr %cell, align 8
  ret iN %value
}

define internal void @state.set.iN(ptr %state, i32 %index, iN %value) {
  %cell = getelementptr inbounds i64, ptr %state, i32 %index
  store iN %value, ptr %cell, align 8
  ret void
}

define internal i1 @policy.has(i32 %policy, i32 %bits) {
  %masked = and i32 %policy, %bits
  %set = icmp ne i32 %masked, 0
  ret i1 %set
}

; The kind and the chunk size that a loop has, given those that it states. `auto` is `static, 1`.
define internal i32 @kind.in.force(i32 %stated) {
entry:
  %is.runtime = icmp eq i32 %stated, 37
  br i1 %is.runtime, label %ask, label %as.stated
ask:
  %schedule = call i32 @settings.schedule()
  %chunk = call i32 @settings.chunk()
  %set = and i32 %schedule, 7
  %is.unchunked = icmp eq i32 %chunk, 0
  %static = select i1 %is.unchunked, i32 34, i32 33
  %is.dynamic = icmp eq i32 %set, 2
  %is.guided = icmp eq i32 %set, 3
  %unguided = select i1 %is.dynamic, i32 35, i32 %static
  %kind = select i1 %is.guided, i32 36, i32 %unguided
  ret i32 %kind
as.stated:
  ret i32 %stated
}

define internal iN @chunk.in.force.iN(i32 %kind, iN %stated) {
entry:
  %is.runtime = icmp eq i32 %kind, 37
  br i1 %is.runtime, label %ask, label %as.stated
ask:
  %narrow = call i32 @settings.chunk()
  %chunk = call iN @widen.iN(i32 %narrow)
  ret iN %chunk
as.stated:
  ret iN %stated
}

define internal i32 @policy.of(i32 %kind, i1 %is.ordered) {
entry:
  %order = select i1 %is.ordered, i32 4, i32 0
  switch i32 %kind, label %done [ i32 35, label %dynamic
                                  i32 36, label %guided
                                  i32 46, label %guided ]
dynamic:
  br label %done
guided:
  br label %done
done:
  %drawing = phi i32 [ 0, %entry ], [ 1, %dynamic ], [ 3, %guided ]
  %policy = or i32 %drawing, %order
  ret i32 %policy
}

define void @__ompir_dispatch_init.iN(ptr %state, i32 %schedule, iN %lower, iN %upper, iN %step, iN %stated.chunk) {
entry:
  %is.normalised = icmp eq iN %step, 1
  call void @require(i1 %is.normalised)
  %span = sub iN %upper, %lower
  %trips = add iN %span, 1
  %narrow.rank = call i32 @team.rank()
  %rank = call iN @widen.iN(i32 %narrow.rank)
  call void @state.set.iN(ptr %state, i32 0, iN %lower)
  call void @state.set.iN(ptr %state, i32 1, iN %upper)
  call void @state.set.iN(ptr %state, i32 5, iN %rank)
  call void @state.set.i32(ptr %state, i32 9, i32 0)
  ; The high bits are modifiers, and an ordered kind is 32 more than the plain one.
  %stated = and i32 %schedule, 255
  %is.ordered = icmp uge i32 %stated, 65
  %plain = sub i32 %stated, 32
  %stated.kind = select i1 %is.ordered, i32 %plain, i32 %stated
  %kind = call i32 @kind.in.force(i32 %stated.kind)
  %asked = call iN @chunk.in.force.iN(i32 %stated.kind, iN %stated.chunk)
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %alone, label %several
alone:
  %runs = call iN @llvm.umin.iN(iN %trips, iN 1)
  call void @state.cut.iN(ptr %state, iN %trips, iN %runs, iN 0)
  call void @state.set.i32(ptr %state, i32 6, i32 0)
  ret void
several:
  %policy = call i32 @policy.of(i32 %kind, i1 %is.ordered)
  call void @state.set.i32(ptr %state, i32 6, i32 %policy)
  %is.unchunked = icmp eq i32 %kind, 34
  br i1 %is.unchunked, label %in.blocks, label %in.chunks
in.blocks:
  ; As `deal` cuts them, so that an ordered loop and a plain one agree.
  %narrow.size = call i32 @team.size()
  %size = call iN @widen.iN(i32 %narrow.size)
  %even = udiv iN %trips, %size
  %dealt = mul iN %even, %size
  %extra = sub iN %trips, %dealt
  %blocks = call iN @llvm.umin.iN(iN %trips, iN %size)
  call void @state.cut.iN(ptr %state, iN %even, iN %blocks, iN %extra)
  br label %cut
in.chunks:
  ; Where the counter could not number them all, a ticket stands for several chunks in a row.
  %wanted = call iN @llvm.umax.iN(iN %asked, iN 1)
  %is.drawn = call i1 @policy.has(i32 %policy, i32 1)
  %billions = lshr iN %trips, 30
  %asked.for = call iN @chunks.in.iN(iN %trips, iN %wanted)
  %excess = lshr iN %asked.for, 31
  %is.vast = icmp ne iN %excess, 0
  %overflows = and i1 %is.drawn, %is.vast
  br i1 %overflows, label %enlarge, label %keep
enlarge:
  %factor = udiv iN %billions, %wanted
  %larger = mul iN %factor, %wanted
  %fewer = call iN @chunks.in.iN(iN %trips, iN %larger)
  call void @state.cut.iN(ptr %state, iN %larger, iN %fewer, iN 0)
  br label %cut
keep:
  call void @state.cut.iN(ptr %state, iN %wanted, iN %asked.for, iN 0)
  br label %cut
cut:
  %needs.desk = icmp ne i32 %policy, 0
  br i1 %needs.desk, label %enter, label %done
enter:
  %desk = call i32 @desk.enter()
  call void @state.set.i32(ptr %state, i32 7, i32 %desk)
  br label %done
done:
  ret void
}

define internal void @state.cut.iN(ptr %state, iN %size, iN %chunks, iN %longer) {
  call void @state.set.iN(ptr %state, i32 2, iN %size)
  call void @state.set.iN(ptr %state, i32 3, iN %chunks)
  call void @state.set.iN(ptr %state, i32 4, iN %longer)
  ret void
}

define internal iN @chunk.start.iN(ptr %state, iN %ticket) {
  %lower = call iN @state.get.iN(ptr %state, i32 0)
  %size = call iN @state.get.iN(ptr %state, i32 2)
  %longer = call iN @state.get.iN(ptr %state, i32 4)
  %even = mul iN %ticket, %size
  %extra = call iN @llvm.umin.iN(iN %ticket, iN %longer)
  %offset = add iN %even, %extra
  %start = add iN %lower, %offset
  ret iN %start
}

; How many chunks a guided loop's thread takes. Its glance may be stale, which only makes them a few more.
define internal i32 @guided.share(ptr addrspace(3) %tickets, i32 %chunks) {
  %seen = load atomic i32, ptr addrspace(3) %tickets syncscope("workgroup") monotonic, align 4
  %gone = call i32 @llvm.umin.i32(i32 %seen, i32 %chunks)
  %remaining = sub i32 %chunks, %gone
  %size = call i32 @team.size()
  %zeros = call i32 @llvm.ctlz.i32(i32 %size, i1 true)
  %bits = sub i32 32, %zeros
  %fair = lshr i32 %remaining, %bits
  %share = call i32 @llvm.umax.i32(i32 %fair, i32 1)
  ret i32 %share
}

define i32 @__ompir_dispatch_next.iN(ptr %state, ptr %last.out, ptr %lower.out, ptr %upper.out, ptr %stride.out) {
entry:
  %chunks = call iN @state.get.iN(ptr %state, i32 3)
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %choose, label %recall
recall:
  %recalled = call i32 @state.get.i32(ptr %state, i32 6)
  br label %choose
choose:
  %policy = phi i32 [ 0, %entry ], [ %recalled, %recall ]
  %is.drawn = call i1 @policy.has(i32 %policy, i32 1)
  br i1 %is.drawn, label %measure, label %count
count:
  %own = call iN @state.get.iN(ptr %state, i32 5)
  %narrow.size = call i32 @team.size()
  %size = call iN @widen.iN(i32 %narrow.size)
  %following = call iN @llvm.uadd.sat.iN(iN %own, iN %size)
  call void @state.set.iN(ptr %state, i32 5, iN %following)
  br label %taken
measure:
  %tickets = call ptr addrspace(3) @desk.word(ptr %state, i32 0)
  %is.guided = call i1 @policy.has(i32 %policy, i32 2)
  br i1 %is.guided, label %guided, label %draw
guided:
  %narrow.chunks = call i32 @narrow.iN(iN %chunks)
  %share = call i32 @guided.share(ptr addrspace(3) %tickets, i32 %narrow.chunks)
  br label %draw
draw:
  %wanted = phi i32 [ 1, %measure ], [ %share, %guided ]
  %narrow.drawn = atomicrmw add ptr addrspace(3) %tickets, i32 %wanted syncscope("workgroup") monotonic, align 4
  %drawn = call iN @widen.iN(i32 %narrow.drawn)
  br label %taken
taken:
  %ticket = phi iN [ %own, %count ], [ %drawn, %draw ]
  %narrow.count = phi i32 [ 1, %count ], [ %wanted, %draw ]
  %runs = icmp ult iN %ticket, %chunks
  br i1 %runs, label %hand.out, label %finished
hand.out:
  %held = call iN @widen.iN(i32 %narrow.count)
  %end.ticket = add iN %ticket, %held
  %is.last = icmp uge iN %end.ticket, %chunks
  %first = call iN @chunk.start.iN(ptr %state, iN %ticket)
  %end = call iN @chunk.start.iN(ptr %state, iN %end.ticket)
  %before.end = sub iN %end, 1
  %upper = call iN @state.get.iN(ptr %state, i32 1)
  %final = select i1 %is.last, iN %upper, iN %before.end
  %last = zext i1 %is.last to i32
  store iN %first, ptr %lower.out
  store iN %final, ptr %upper.out
  store iN 1, ptr %stride.out
  store i32 %last, ptr %last.out
  %is.ordered = call i1 @policy.has(i32 %policy, i32 4)
  br i1 %is.ordered, label %queue, label %handed.out
queue:
  %narrow.ticket = call i32 @narrow.iN(iN %ticket)
  %to.come = sub iN %final, %first
  %wide.to.come = call i64 @widest.iN(iN %to.come)
  call void @state.set.i32(ptr %state, i32 8, i32 %narrow.ticket)
  call void @state.set.i32(ptr %state, i32 9, i32 %narrow.count)
  call void @state.set.i64(ptr %state, i32 10, i64 %wide.to.come)
  br label %handed.out
handed.out:
  ret i32 1
finished:
  %has.desk = icmp ne i32 %policy, 0
  br i1 %has.desk, label %leave, label %done
leave:
  call void @desk.leave(ptr %state)
  br label %done
done:
  ret i32 0
}

define internal i32 @narrow.i32(i32 %value) {
  ret i32 %value
}

define internal i32 @narrow.i64(i64 %value) {
  %narrow = trunc i64 %value to i32
  ret i32 %narrow
}

define internal i64 @widest.i32(i32 %value) {
  %wide = zext i32 %value to i64
  ret i64 %wide
}

define internal i64 @widest.i64(i64 %value) {
  ret i64 %value
}
