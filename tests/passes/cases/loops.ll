; passes: rotate,simplify,flow,hoist,dead-loops,strength,simplify,dce,flow
target triple = "nvptx64-nvidia-cuda"

; The scale is loaded once, and a pointer walks down the column.
define void @column(ptr noalias %matrix, ptr %scale, i32 %width, i32 %height) {
entry:
  br label %test
test:
  %row = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %row, %height
  br i1 %more, label %body, label %done
body:
  %factor = load float, ptr %scale
  %index = mul nsw i32 %row, %width
  %cell = getelementptr inbounds float, ptr %matrix, i32 %index
  store float %factor, ptr %cell
  %next = add nsw i32 %row, 1
  br label %test
done:
  ret void
}

; The load may not be reached, and the index may wrap, so both stay as they are.
define void @careful(ptr noalias %out, ptr %maybe_null, i1 %is_valid, i32 %width) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %is_valid, label %copy, label %latch
copy:
  %value = load float, ptr %maybe_null
  %index = mul i32 %i, %width
  %cell = getelementptr float, ptr %out, i32 %index
  store float %value, ptr %cell
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %width
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @idle(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; A header with a barrier is not copied.
define void @synchronised(ptr %flag) {
entry:
  br label %test
test:
  call void @ompir.gpu.barrier()
  %more = load i1, ptr %flag
  br i1 %more, label %body, label %done
body:
  store i1 false, ptr %flag
  br label %test
done:
  ret void
}
