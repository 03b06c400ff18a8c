' Marshals a worksheet function's arguments to Python, and its result back.
Option Explicit
Option Private Module

Private Const MAX_VARIANT_ARRAY_TEXT_LENGTH As Long = 255

' Python gets plain values and never the workbook: given one, xlwings runs code kept in its sheets.
Public Function CallFunction(ByVal udf As String, ByVal arguments As Variant) As Variant
    Dim values() As Variant, i As Long, upstream As Variant, failure As Variant, source As Range
    On Error GoTo failed
    ReDim values(0 To UBound(arguments))
    For i = 0 To UBound(arguments)
        If IsObject(arguments(i)) Then
            Set source = arguments(i)
            If source.Areas.Count > 1 Then
                CallFunction = RecordError(xlErrValue, _
                    "A reference has several areas. Give one range.")
                Exit Function
            End If
            If IsWholeColumn(source) Then
                Set source = source.Cells(1, 1).Resize(CountUsedRows(arguments), _
                    source.Columns.Count)
            End If
            values(i) = source.Value2
            upstream = FindFirstError(values(i), source)
        ElseIf Not IsMissing(arguments(i)) Then
            values(i) = arguments(i)
            upstream = FindFirstError(values(i), Nothing)
        End If
        If IsError(upstream) Then
            CallFunction = upstream
            Exit Function
        End If
    Next i
    CallFunction = MarshalResult(GetServer().CallUDF("riskxl.udfs", udf, values))
    Exit Function
failed:
    failure = TakeLastFailure(Err.Description)
    CallFunction = RecordError(IIf(failure(0) = "#NUM!", xlErrNum, xlErrValue), failure(1))
End Function

Private Function IsWholeColumn(ByVal source As Range) As Boolean
    IsWholeColumn = source.Rows.Count = source.Worksheet.Rows.Count
End Function

' One row count for all whole-column arguments, so that those on different sheets stay aligned.
' It is at least 2, since Python would broadcast a single row.
Private Function CountUsedRows(ByRef arguments As Variant) As Long
    Dim i As Long, used As Range, lastRow As Long
    CountUsedRows = 2
    For i = 0 To UBound(arguments)
        If IsObject(arguments(i)) Then
            If IsWholeColumn(arguments(i)) Then
                Set used = arguments(i).Worksheet.UsedRange
                lastRow = used.Row + used.Rows.Count - 1
                If lastRow > CountUsedRows Then CountUsedRows = lastRow
            End If
        End If
    Next i
End Function

Private Function FindFirstError(ByRef values As Variant, ByVal source As Range) As Variant
    Dim item As Variant, index As Long, origin As Range
    If IsArray(values) Then
        For Each item In values
            If IsError(item) Then Exit For
            index = index + 1
        Next item
    Else
        item = values
    End If
    If Not IsError(item) Then Exit Function
    FindFirstError = item
    If source Is Nothing Then Exit Function
    ' For Each iterates in column-major order.
    Set origin = source.Cells(index Mod source.Rows.Count + 1, index \ source.Rows.Count + 1)
    StoreReason item, TraceReason(origin)
End Function

' xlwings returns a scalar, a 1-D row or a 2-D table. Python's None, an infinite value, is Null.
Private Function MarshalResult(ByVal result As Variant) As Variant
    Dim rowCount As Long, columnCount As Long, count As Long, item As Variant, allText As Boolean
    Dim mixed() As Variant, texts() As String, r As Long, c As Long
    If Not IsArray(result) Then
        MarshalResult = MarshalValue(result)
        Exit Function
    End If
    allText = True
    For Each item In result
        count = count + 1
        allText = allText And VarType(item) = vbString
    Next item
    rowCount = IIf(IsTable(result), UBound(result, 1) - LBound(result, 1) + 1, 1)
    columnCount = count \ rowCount
    ReDim mixed(1 To rowCount, 1 To columnCount)
    If allText Then ReDim texts(1 To rowCount, 1 To columnCount)
    count = 0
    For Each item In result
        r = count Mod rowCount + 1
        c = count \ rowCount + 1
        count = count + 1
        ' Excel takes long text from an array of strings, but fails a whole array of variants.
        If allText Then
            texts(r, c) = item
        ElseIf Len(item & "") > MAX_VARIANT_ARRAY_TEXT_LENGTH Then
            mixed(r, c) = RecordError(xlErrValue, "Excel shows at most 255 characters of text " & _
                "in a table that also holds numbers. The text is: " & item)
        Else
            mixed(r, c) = MarshalValue(item)
        End If
    Next item
    If allText Then MarshalResult = texts Else MarshalResult = mixed
End Function

Private Function MarshalValue(ByVal item As Variant) As Variant
    If IsNull(item) Or IsEmpty(item) Then
        MarshalValue = RecordError(xlErrNum, {{ infinite | vba }})
    Else
        MarshalValue = item
    End If
End Function

Private Function IsTable(ByRef result As Variant) As Boolean
    On Error Resume Next
    IsTable = UBound(result, 2) >= LBound(result, 2)
End Function

Private Function RecordError(ByVal code As Long, ByVal reason As String) As Variant
    Dim errorValue As Variant
    errorValue = CVErr(code)
    StoreReason errorValue, reason
    RecordError = errorValue
End Function
