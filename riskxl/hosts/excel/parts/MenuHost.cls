' Carries out the requests of one action. riskxl.hosts.menu.host describes each operation.
Option Explicit

Private book As Object
Private previousCalculation As Long

Public Sub RunAction(ByVal action As String)
    Dim request As Variant, response As String, failure As String
    On Error GoTo failed
    Set book = ActiveWorkbook
    request = CallPython("start_action", Array(action))
    Do While request(0) <> "finish"
        failure = TryRequest(request, response)
        request = CallPython("resume_action", Array(response, failure))
    Loop
    RestoreApplication
    Exit Sub
failed:
    failure = Err.Description
    RestoreApplication
    ShowError failure
End Sub

Public Sub MendLinks()
    Dim link As Variant, count As Long
    On Error GoTo failed
    If ActiveWorkbook Is Nothing Then
        ShowMessage "Open a workbook and enable editing.", vbExclamation
        Exit Sub
    End If
    If IsArray(ActiveWorkbook.LinkSources(xlExcelLinks)) Then
        For Each link In ActiveWorkbook.LinkSources(xlExcelLinks)
            If CallPython("is_stale_link", Array(link, ThisWorkbook.FullName)) Then
                ActiveWorkbook.ChangeLink link, ThisWorkbook.FullName, xlLinkTypeExcelLinks
                count = count + 1
            End If
        Next link
    End If
    ShowMessage "Links to another copy of riskxl that were mended: " & count
    Exit Sub
failed:
    ShowError Err.Description
End Sub

Private Function CallPython(ByVal udf As String, ByVal arguments As Variant) As Variant
    CallPython = GetServer().CallUDF("riskxl.hosts.excel.ribbon", udf, arguments)
End Function

' Returns the description of the error, or empty text.
Private Function TryRequest(ByRef request As Variant, ByRef response As String) As String
    On Error GoTo failed
    response = ""
    response = HandleRequest(request)
    Exit Function
failed:
    TryRequest = Err.Description & " [error " & Err.Number & "]"
End Function

Private Function HandleRequest(ByRef request As Variant) As String
    Select Case request(0)
    Case "show_message"
        RestoreApplication
        ShowMessage request(1), IIf(request(2), vbExclamation, 0)
    Case "show_progress"
        Application.StatusBar = IIf(request(1) = "", False, "riskxl: " & request(1))
    Case "show_diagnostics"
        ShowDiagnostics request
    Case "confirm"
        If MsgBox(request(1), vbYesNo + vbDefaultButton2, "riskxl") = vbYes Then HandleRequest = "yes"
    Case "ask_text"
        HandleRequest = AskText(request)
    Case "choose_input_file"
        HandleRequest = GetChoice(Application.GetOpenFilename(Title:=request(1)))
    Case "choose_output_file"
        HandleRequest = GetChoice(Application.GetSaveAsFilename(InitialFilename:=request(2), _
            FileFilter:=Mid$(request(3), 2) & " file,*" & request(3), Title:=request(1)))
    Case "open_workbook"
        OpenWorkbook request(1), request(2)
    Case "open_untitled"
        Workbooks.Add request(1)
    Case "open_web_page"
        ThisWorkbook.FollowHyperlink request(1)
    Case "get_location"
        If Not book Is Nothing Then HandleRequest = book.FullName
    Case "save_copy"
        book.SaveCopyAs request(1)
    Case "get_error_reason"
        If TypeName(ActiveCell) = "Range" Then HandleRequest = GetReason(ActiveCell)
    Case "call_probe"
        HandleRequest = Str(GetServer().CallUDF("riskxl.udfs", "BAYES_FLIP", Array(0.02, 0.9, 0.05)))
    Case "add_sheet"
        AddSheet request
    Case "delete_sheet"
        DeleteSheet book.Worksheets(request(1))
    Case "activate_sheet"
        book.Worksheets(request(1)).Activate
    Case "write_cells"
        WriteCells request
    Case "format_cells"
        FormatCells request
    Case "extend_filter"
        ExtendFilter book.Worksheets(request(1)), request(2)
    Case Else
        Err.Raise 1000, Description:="This add-in is out of date. Run `riskxl addin install`."
    End Select
End Function

Private Sub RestoreApplication()
    Application.StatusBar = False
    Application.DisplayAlerts = True
    If previousCalculation <> 0 Then Application.Calculation = previousCalculation
    previousCalculation = 0
End Sub

' A file dialog returns False if it is cancelled.
Private Function GetChoice(ByVal choice As Variant) As String
    If VarType(choice) = vbString Then GetChoice = choice
End Function

Private Function AskText(ByRef request As Variant) As String
    Const MAX_CHOICES As Long = 12 ' A prompt holds about 1,024 characters.
    Dim prompt As String, i As Long
    prompt = request(1) & vbLf
    For i = 3 To UBound(request)
        If i < 3 + MAX_CHOICES Then prompt = prompt & vbLf & request(i)
    Next i
    AskText = InputBox(prompt, "riskxl", request(2))
End Function

' Only Excel can write to a URL. It asks before it overwrites a workbook there.
Private Sub OpenWorkbook(ByVal file As String, ByVal uploadUrl As String)
    Dim opened As Object
    Set opened = Workbooks.Open(file)
    If uploadUrl <> "" Then opened.SaveAs uploadUrl
End Sub

' After the heading, each entry has four fields: severity, sheet, reference and text.
Private Sub ShowDiagnostics(ByRef request As Variant)
    Dim listBook As Object, sheet As Object, i As Long, row As Long, file As String, prefix As String
    If book.Path = "" Then prefix = "[" & book.Name & "]" Else file = book.FullName
    Set listBook = Workbooks.Add(xlWBATWorksheet)
    Set sheet = listBook.Worksheets(1)
    sheet.Name = "riskxl Check"
    sheet.Cells(1, 1).Value2 = "'" & book.Name & ": " & request(1)
    sheet.Cells(1, 1).Font.Bold = True
    sheet.Columns(2).ColumnWidth = 20
    sheet.Columns(3).ColumnWidth = 110
    sheet.Columns(3).WrapText = True
    sheet.Range("A:C").VerticalAlignment = xlTop
    row = 2
    For i = 2 To UBound(request) Step 4
        row = row + 1
        sheet.Cells(row, 1).Value2 = "'" & request(i)
        sheet.Cells(row, 3).Value2 = "'" & request(i + 3)
        If request(i + 2) <> "" Then
            sheet.Cells(row, 2).Value2 = "'" & request(i + 1) & "!" & request(i + 2)
            sheet.Hyperlinks.Add sheet.Cells(row, 2), file, _
                "'" & Replace(prefix & request(i + 1), "'", "''") & "'!" & request(i + 2)
        End If
    Next i
    listBook.Saved = True
End Sub

Private Sub AddSheet(ByRef request As Variant)
    Dim sheet As Object, previous As Object, i As Long, description As String
    book.Activate
    Set previous = book.ActiveSheet
    Set sheet = book.Worksheets.Add(After:=book.Sheets(book.Sheets.Count))
    On Error GoTo failed
    sheet.Name = request(1)
    For i = 3 To UBound(request)
        sheet.Columns(i - 2).ColumnWidth = request(i)
    Next i
    If request(2) > 0 Then
        sheet.Cells(request(2) + 1, 1).Select
        ActiveWindow.FreezePanes = True
    End If
    previous.Activate
    Exit Sub
failed:
    description = Err.Description
    DeleteSheet sheet
    Err.Raise 1000, Description:=description
End Sub

Private Sub DeleteSheet(ByVal sheet As Object)
    Application.DisplayAlerts = False
    sheet.Delete
    Application.DisplayAlerts = True
End Sub

' Calculation is suspended until the action ends, so that no formula reads a half-written History.
Private Sub WriteCells(ByRef request As Variant)
    Dim sheet As Object, values() As Variant, r As Long, c As Long, i As Long
    Set sheet = book.Worksheets(request(1))
    If previousCalculation = 0 Then previousCalculation = Application.Calculation
    Application.Calculation = xlCalculationManual
    If sheet.FilterMode Then sheet.ShowAllData ' A write would skip the filtered rows.
    ReDim values(1 To request(4), 1 To request(5))
    i = 6
    For r = 1 To request(4)
        For c = 1 To request(5)
            If VarType(request(i)) <> vbString Then
                values(r, c) = request(i)
            ElseIf request(i) <> "" Then
                values(r, c) = "'" & request(i) ' Without it, Excel parses 1/2, 007 and =A1.
            End If
            i = i + 1
        Next c
    Next r
    sheet.Cells(request(2) + 1, request(3) + 1).Resize(request(4), request(5)).Value2 = values
End Sub

' The apostrophe of WriteCells keeps a cell text when it is edited, so is_text is not needed.
Private Sub FormatCells(ByRef request As Variant)
    Dim area As Object, i As Long
    For i = 8 To UBound(request)
        Set area = book.Worksheets(request(1)).Range(request(i))
        area.Font.Bold = request(2)
        area.Font.Size = IIf(request(3), 16, 11)
        If request(4) Then area.Interior.Color = RGB(228, 233, 240) Else area.Interior.Pattern = xlNone
        area.HorizontalAlignment = IIf(request(5), xlRight, xlLeft)
        area.IndentLevel = IIf(request(5), 1, 0)
        area.NumberFormat = request(6)
    Next i
End Sub

Private Sub ExtendFilter(ByVal sheet As Object, ByVal lastColumn As Long)
    Dim area As Object
    If Not sheet.AutoFilterMode Then Exit Sub
    Set area = sheet.AutoFilter.Range
    If area.Column + area.Columns.Count > lastColumn Then Exit Sub
    sheet.AutoFilterMode = False
    area.Resize(area.Rows.Count, lastColumn - area.Column + 1).AutoFilter
End Sub

Private Sub ShowError(ByVal description As String)
    Dim failure As Variant
    failure = TakeLastFailure(description)
    ShowMessage failure(1), vbExclamation
End Sub

' A message box silently truncates its text at about 1,024 characters.
Private Sub ShowMessage(ByVal message As String, Optional ByVal icon As Long = 0)
    Const PAGE_LENGTH As Long = 900
    Do While Len(message) > PAGE_LENGTH
        If MsgBox(Left$(message, PAGE_LENGTH) & " ..." & vbLf & vbLf & "Show the rest?", _
            vbYesNo + icon, "riskxl") = vbNo Then Exit Sub
        message = "... " & Mid$(message, PAGE_LENGTH + 1)
    Loop
    MsgBox message, vbOKOnly + icon, "riskxl"
End Sub
