; Loops whose chunks are fetched one by one: `__kmpc_dispatch_init_*` and `_next_*`.
;
; The linker gives both calls a stack slot for the loop's state, which has five `i64` fields:
; the policy (0 in turns, 1 dynamic, 2 guided), the lower bound, the trip count, the chunk size,
; and, when taking turns, the offset of this thread's next chunk.

; The offset of the first iteration that no thread has taken.
@dispatch.taken = internal addrspace(3) global i64 undef, align 8

define internal i64 @dispatch.widen.i32(i32 %value) {
  %wide = zext i32 %value to i64
  ret i64 %wide
}

define internal i64 @dispatch.widen.i64(i64 %value) {
  ret i64 %value
}

define internal i32 @dispatch.narrow.i32(i64 %value) {
  %narrow = trunc i64 %value to i32
  ret i32 %narrow
}

define internal i64 @dispatch.narrow.i64(i64 %value) {
  ret i64 %value
}

define void @__ompir_dispatch_init.iN(ptr %state, i32 %schedule, iN %lower, iN %upper, iN %step, iN %asked) {
  %is.normalised = icmp eq iN %step, 1
  call void @require(i1 %is.normalised)
  %span = sub iN %upper, %lower
  %trips = add iN %span, 1
  %is.positive = icmp sgt iN %asked, 0
  %chunk = select i1 %is.positive, iN %asked, iN 1
  %wide.lower = call i64 @dispatch.widen.iN(iN %lower)
  %wide.trips = call i64 @dispatch.widen.iN(iN %trips)
  %wide.chunk = call i64 @dispatch.widen.iN(iN %chunk)
  call void @dispatch.init(ptr %state, i32 %schedule, i64 %wide.lower, i64 %wide.trips, i64 %wide.chunk)
  ret void
}

define internal void @dispatch.init(ptr %state, i32 %schedule, i64 %lower, i64 %trips, i64 %asked) {
entry:
  %narrow.rank = call i32 @team.rank()
  %rank = zext i32 %narrow.rank to i64
  %kind = and i32 %schedule, 255
  %is.ordered = icmp uge i32 %kind, 65
  %is.alone = call i1 @team.is.alone()
  %is.serial = or i1 %is.ordered, %is.alone
  br i1 %is.serial, label %serial, label %choose
serial:
  br label %done
choose:
  ; `runtime` and `auto` take turns, as `static, 1` does.
  switch i32 %kind, label %done [ i32 34, label %blocks
                                  i32 35, label %compete
                                  i32 36, label %compete
                                  i32 46, label %compete ]
blocks:
  %narrow.size = call i32 @team.size()
  %size = zext i32 %narrow.size to i64
  %block = call i64 @chunks.in.i64(i64 %trips, i64 %size)
  br label %done
compete:
  ; The first barrier waits for stragglers of an earlier `nowait` loop.
  call void @team.barrier()
  %is.first = icmp eq i32 %narrow.rank, 0
  br i1 %is.first, label %reset, label %start
reset:
  store i64 0, ptr addrspace(3) @dispatch.taken, align 8
  br label %start
start:
  call void @team.barrier()
  %is.dynamic = icmp eq i32 %kind, 35
  %competing = select i1 %is.dynamic, i64 1, i64 2
  br label %done
done:
  %policy = phi i64 [ 0, %serial ], [ 0, %choose ], [ 0, %blocks ], [ %competing, %start ]
  %wanted = phi i64 [ %trips, %serial ], [ %asked, %choose ], [ %block, %blocks ], [ %asked, %start ]
  %chunk = call i64 @llvm.umin.i64(i64 %wanted, i64 %trips)
  %next = mul i64 %rank, %chunk
  %lower.field = getelementptr inbounds i64, ptr %state, i64 1
  %trips.field = getelementptr inbounds i64, ptr %state, i64 2
  %chunk.field = getelementptr inbounds i64, ptr %state, i64 3
  %next.field = getelementptr inbounds i64, ptr %state, i64 4
  store i64 %policy, ptr %state, align 8
  store i64 %lower, ptr %lower.field, align 8
  store i64 %trips, ptr %trips.field, align 8
  store i64 %chunk, ptr %chunk.field, align 8
  store i64 %next, ptr %next.field, align 8
  ret void
}

define i32 @__ompir_dispatch_next.iN(ptr %state, ptr %last.out, ptr %lower.out, ptr %upper.out, ptr %stride.out) {
entry:
  %lower.field = getelementptr inbounds i64, ptr %state, i64 1
  %trips.field = getelementptr inbounds i64, ptr %state, i64 2
  %chunk.field = getelementptr inbounds i64, ptr %state, i64 3
  %next.field = getelementptr inbounds i64, ptr %state, i64 4
  %policy = load i64, ptr %state, align 8
  %trips = load i64, ptr %trips.field, align 8
  %chunk = load i64, ptr %chunk.field, align 8
  %narrow.size = call i32 @team.size()
  %size = zext i32 %narrow.size to i64
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %in.turns, label %choose
choose:
  switch i64 %policy, label %in.turns [ i64 1, label %dynamic
                                        i64 2, label %guided ]
in.turns:
  %own = load i64, ptr %next.field, align 8
  %round = mul i64 %size, %chunk
  %following = add i64 %own, %round
  store i64 %following, ptr %next.field, align 8
  br label %taken
dynamic:
  %claimed = atomicrmw add ptr addrspace(3) @dispatch.taken, i64 %chunk syncscope("workgroup") monotonic, align 8
  br label %taken
guided:
  ; The size follows from a glance that may be stale, which only makes a chunk a little larger.
  %seen = load atomic i64, ptr addrspace(3) @dispatch.taken syncscope("workgroup") monotonic, align 8
  %gone = call i64 @llvm.umin.i64(i64 %seen, i64 %trips)
  %remaining = sub i64 %trips, %gone
  %zeros = call i32 @llvm.ctlz.i32(i32 %narrow.size, i1 true)
  %bits = sub i32 32, %zeros
  %shift = zext i32 %bits to i64
  %fair = lshr i64 %remaining, %shift
  %guided.chunk = call i64 @llvm.umax.i64(i64 %fair, i64 %chunk)
  %guided.claimed = atomicrmw add ptr addrspace(3) @dispatch.taken, i64 %guided.chunk syncscope("workgroup") monotonic, align 8
  br label %taken
taken:
  %begin = phi i64 [ %own, %in.turns ], [ %claimed, %dynamic ], [ %guided.claimed, %guided ]
  %wanted = phi i64 [ %chunk, %in.turns ], [ %chunk, %dynamic ], [ %guided.chunk, %guided ]
  %runs = icmp ult i64 %begin, %trips
  br i1 %runs, label %hand.out, label %finished
hand.out:
  %left = sub i64 %trips, %begin
  %length = call i64 @llvm.umin.i64(i64 %wanted, i64 %left)
  %lower = load i64, ptr %lower.field, align 8
  %wide.first = add i64 %lower, %begin
  %end = add i64 %wide.first, %length
  %wide.final = sub i64 %end, 1
  %first = call iN @dispatch.narrow.iN(i64 %wide.first)
  %final = call iN @dispatch.narrow.iN(i64 %wide.final)
  %is.last = icmp eq i64 %length, %left
  %last = zext i1 %is.last to i32
  store iN %first, ptr %lower.out
  store iN %final, ptr %upper.out
  store iN 1, ptr %stride.out
  store i32 %last, ptr %last.out
  ret i32 1
finished:
  ret i32 0
}
