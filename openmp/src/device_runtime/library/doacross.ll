; Doacross loops: `ordered(n)`, with `depend(sink)` and `depend(source)`.
;
; The iterations of a nest are numbered in their order, going on from those of the region's earlier
; nests. Each thread shows how far it has come, as the number after that of its latest source. The
; linker gives such a loop a static schedule, so a sink's thread follows from its number, and a wait is
; one load. No memory grows with the nest, and no loop has a barrier on entry.
;
; The linker gives the calls of a nest a stack slot for its state, in cells of 8 bytes:
;
;   0 the number of loops          3 the iterations in one of those that are shared out
;   1 the first iteration's number 4 the size of a chunk
;   2 the number of iterations     5 how many chunks are one longer
;   6- the trip count of each loop

@progress = internal addrspace(3) global [1024 x i64] undef, align 8

define internal ptr addrspace(3) @progress.of(i32 %thread) {
  %cell = getelementptr inbounds i64, ptr addrspace(3) @progress, i32 %thread
  ret ptr addrspace(3) %cell
}

; By one thread, ahead of the barrier that starts a team of `%threads`.
define internal void @progress.clear(i1 %needed, i32 %threads) {
entry:
  br i1 %needed, label %clear, label %done
clear:
  %thread = phi i32 [ 0, %entry ], [ %next, %clear ]
  %cell = call ptr addrspace(3) @progress.of(i32 %thread)
  store i64 0, ptr addrspace(3) %cell, align 8
  %next = add nuw nsw i32 %thread, 1
  %more = icmp ult i32 %next, %threads
  br i1 %more, label %clear, label %done
done:
  ret void
}

; The same, by all threads.
define internal void @progress.clear.own(i1 %needed) {
entry:
  br i1 %needed, label %clear, label %done
clear:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %cell = call ptr addrspace(3) @progress.of(i32 %thread)
  store i64 0, ptr addrspace(3) %cell, align 8
  br label %done
done:
  ret void
}

; Shows that this thread is done with the first `%count` iterations of the nest.
define internal void @progress.show(ptr %state, i64 %count) {
  %base = call i64 @state.get.i64(ptr %state, i32 1)
  %reached = add i64 %base, %count
  %thread = call i32 @ompir.gpu.thread.id.x()
  %cell = call ptr addrspace(3) @progress.of(i32 %thread)
  %old = atomicrmw xchg ptr addrspace(3) %cell, i64 %reached syncscope("workgroup") release, align 8
  ret void
}

; `%bounds` has three numbers for each loop. Front ends count from 0 in steps of 1, and on a GPU give
; the trip count as the second.
define void @__ompir_doacross_init(ptr %state, i32 %loops, ptr %bounds) {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %done, label %measure
measure:
  %loop = phi i32 [ 0, %entry ], [ %next, %measure ]
  %outer = phi i64 [ 1, %entry ], [ %total, %measure ]
  %field = getelementptr inbounds [3 x i64], ptr %bounds, i32 %loop, i32 1
  %stated = load i64, ptr %field, align 8
  %trips = call i64 @llvm.smax.i64(i64 %stated, i64 1)
  %index = add nuw nsw i32 %loop, 6
  call void @state.set.i64(ptr %state, i32 %index, i64 %trips)
  %total = mul i64 %outer, %trips
  %next = add nuw nsw i32 %loop, 1
  %more = icmp ult i32 %next, %loops
  br i1 %more, label %measure, label %start
start:
  %thread = call i32 @ompir.gpu.thread.id.x()
  %cell = call ptr addrspace(3) @progress.of(i32 %thread)
  %base = load atomic i64, ptr addrspace(3) %cell syncscope("workgroup") monotonic, align 8
  call void @state.set.i32(ptr %state, i32 0, i32 %loops)
  call void @state.set.i64(ptr %state, i32 1, i64 %base)
  call void @state.set.i64(ptr %state, i32 2, i64 %total)
  br label %done
done:
  ret void
}

; Notes how `deal` and `__ompir_dispatch_init` share out the iterations from `%lower` to `%upper`.
define void @__ompir_doacross_deal.iN(ptr %state, i1 %is.chunked, iN %lower, iN %upper, iN %narrow.asked) {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %done, label %measure
measure:
  %span = sub iN %upper, %lower
  %narrow.trips = add iN %span, 1
  %stated = call i64 @widest.iN(iN %narrow.trips)
  %trips = call i64 @llvm.umax.i64(i64 %stated, i64 1)
  %total = call i64 @state.get.i64(ptr %state, i32 2)
  %inner = udiv i64 %total, %trips
  call void @state.set.i64(ptr %state, i32 3, i64 %inner)
  br i1 %is.chunked, label %in.chunks, label %in.blocks
in.chunks:
  %asked = call i64 @widest.iN(iN %narrow.asked)
  %chunk = call i64 @llvm.umax.i64(i64 %asked, i64 1)
  call void @state.set.i64(ptr %state, i32 4, i64 %chunk)
  call void @state.set.i64(ptr %state, i32 5, i64 0)
  br label %done
in.blocks:
  %narrow.size = call i32 @team.size()
  %size = zext i32 %narrow.size to i64
  %even = udiv i64 %trips, %size
  %dealt = mul i64 %even, %size
  %extra = sub i64 %trips, %dealt
  call void @state.set.i64(ptr %state, i32 4, i64 %even)
  call void @state.set.i64(ptr %state, i32 5, i64 %extra)
  br label %done
done:
  ret void
}

; The number of an iteration within its nest, or -1 if it is outside.
define internal i64 @doacross.number(ptr %state, ptr %vector) {
entry:
  %loops = call i32 @state.get.i32(ptr %state, i32 0)
  br label %read
read:
  %loop = phi i32 [ 0, %entry ], [ %next, %add ]
  %outer = phi i64 [ 0, %entry ], [ %number, %add ]
  %index = add nuw nsw i32 %loop, 6
  %trips = call i64 @state.get.i64(ptr %state, i32 %index)
  %field = getelementptr inbounds i64, ptr %vector, i32 %loop
  %counter = load i64, ptr %field, align 8
  %is.inside = icmp ult i64 %counter, %trips
  br i1 %is.inside, label %add, label %outside
add:
  %scaled = mul i64 %outer, %trips
  %number = add i64 %scaled, %counter
  %next = add nuw nsw i32 %loop, 1
  %more = icmp ult i32 %next, %loops
  br i1 %more, label %read, label %done
done:
  ret i64 %number
outside:
  ret i64 -1
}

define internal i32 @doacross.thread(ptr %state, i64 %number) {
  %inner = call i64 @state.get.i64(ptr %state, i32 3)
  %size = call i64 @state.get.i64(ptr %state, i32 4)
  %longer = call i64 @state.get.i64(ptr %state, i32 5)
  %shared = udiv i64 %number, %inner
  %long.size = add i64 %size, 1
  %in.longer = mul i64 %longer, %long.size
  %is.in.longer = icmp ult i64 %shared, %in.longer
  %skipped = select i1 %is.in.longer, i64 0, i64 %longer
  %divisor = select i1 %is.in.longer, i64 %long.size, i64 %size
  %evened = sub i64 %shared, %skipped
  %chunk = udiv i64 %evened, %divisor
  %narrow.threads = call i32 @team.size()
  %threads = zext i32 %narrow.threads to i64
  %wide.thread = urem i64 %chunk, %threads
  %thread = trunc i64 %wide.thread to i32
  ret i32 %thread
}

; Gives the thread to wait for, and the number that it must get beyond. Where there is nothing to wait
; for, those are this thread and one that it has passed.
define { i32, i64 } @__ompir_doacross_sink(ptr %state, ptr %vector) {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %alone, label %several
alone:
  ret { i32, i64 } zeroinitializer
several:
  %own = call i32 @ompir.gpu.thread.id.x()
  %base = call i64 @state.get.i64(ptr %state, i32 1)
  %number = call i64 @doacross.number(ptr %state, ptr %vector)
  %is.outside = icmp eq i64 %number, -1
  br i1 %is.outside, label %done, label %find
find:
  %found = call i32 @doacross.thread(ptr %state, i64 %number)
  br label %done
done:
  %thread = phi i32 [ %own, %several ], [ %found, %find ]
  %is.own = icmp eq i32 %thread, %own
  %offset = select i1 %is.own, i64 -1, i64 %number
  %awaited = add i64 %base, %offset
  %with.thread = insertvalue { i32, i64 } poison, i32 %thread, 0
  %sink = insertvalue { i32, i64 } %with.thread, i64 %awaited, 1
  ret { i32, i64 } %sink
}

; The linker calls this until it gives true: see `waits.rs`.
define i1 @__ompir_doacross_try_wait({ i32, i64 } %sink) {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %go, label %look
look:
  %thread = extractvalue { i32, i64 } %sink, 0
  %awaited = extractvalue { i32, i64 } %sink, 1
  %cell = call ptr addrspace(3) @progress.of(i32 %thread)
  %reached = load atomic i64, ptr addrspace(3) %cell syncscope("workgroup") acquire, align 8
  %lead = sub i64 %reached, %awaited
  %is.past = icmp sgt i64 %lead, 0
  br i1 %is.past, label %go, label %wait
wait:
  call void @ompir.gpu.sleep(i32 32)
  ret i1 false
go:
  ret i1 true
}

define void @__ompir_doacross_post(ptr %state, ptr %vector) {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %done, label %show
show:
  %number = call i64 @doacross.number(ptr %state, ptr %vector)
  %count = add i64 %number, 1
  call void @progress.show(ptr %state, i64 %count)
  br label %done
done:
  ret void
}

define void @__ompir_doacross_fini(ptr %state) {
entry:
  %is.alone = call i1 @team.is.alone()
  br i1 %is.alone, label %done, label %show
show:
  %total = call i64 @state.get.i64(ptr %state, i32 2)
  call void @progress.show(ptr %state, i64 %total)
  br label %done
done:
  ret void
}
