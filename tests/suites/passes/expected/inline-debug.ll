define i32 @caller(i32 %n) !dbg !76865843 {
    #dbg_value(i32 %n, !92339821, !DIExpression(), !DILocation(line: 5, scope: !76865843))
  %doubled = shl i32 %n, 1, !dbg !DILocation(line: 5, scope: !76865843)
  ret i32 %doubled, !dbg !DILocation(line: 5, scope: !76865843)
}

!llvm.dbg.cu = !{!54874984}
!llvm.module.flags = !{!17055275}

!16090549 = !DISubroutineType(types: !16860859)
!16860859 = !{}
!17055275 = !{i32 2, !"Debug Info Version", i32 3}
!54874984 = distinct !DICompileUnit(language: DW_LANG_C11, file: !90504082, emissionKind: FullDebug)
!73399843 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!76865843 = distinct !DISubprogram(name: "caller", file: !90504082, line: 4, type: !16090549, spFlags: DISPFlagDefinition, unit: !54874984)
!90504082 = !DIFile(filename: "twice.c", directory: "/")
!92339821 = !DILocalVariable(name: "local", scope: !76865843, file: !90504082, line: 5, type: !73399843)
