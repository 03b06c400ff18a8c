; The per-user installer. build.py defines VERSION, PAYLOAD, REMOVAL_SCRIPT and OUTPUT.
Target amd64-unicode
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma
AllowSkipFiles off

!include LogicLib.nsh
!include MUI2.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\riskxl"
!define RISKXL '"$INSTDIR\runtime\python.exe" -s -m riskxl'
!define EXIT_NOT_INSTALLED 2
!define EXIT_ADDIN_FAILED 3
!define TIMEOUT_MILLISECONDS 300000

Name "riskxl ${VERSION}"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\riskxl"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" InstallLocation
BrandingText " "

!define MUI_WELCOMEPAGE_TEXT "This installs the riskxl add-in and its own copy of Python, for you \
    only. It needs no administrator rights and no network.$\n$\nClose Excel and LibreOffice first."
!define MUI_FINISHPAGE_TEXT "Start Excel. On the riskxl tab, choose New from template, then Self \
    test, to check the installation."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro AbortWithMessage exit_code message
    SetDetailsView show
    MessageBox MB_OK|MB_ICONSTOP "${message}" /SD IDOK
    SetErrorLevel ${exit_code}
    Abort
!macroend

; Windows denies write access to a running program, and Excel denies it to a loaded add-in.
!macro RequireNotInUse file
    ${DoWhile} ${FileExists} "${file}"
        ClearErrors
        FileOpen $0 "${file}" a
        ${IfNot} ${Errors}
            FileClose $0
            ${Break}
        ${EndIf}
        ${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "${file} is in use. Close Excel \
            and LibreOffice, then press Retry." /SD IDCANCEL IDCANCEL`
            SetErrorLevel ${EXIT_NOT_INSTALLED}
            Abort "Nothing was changed."
        ${EndIf}
    ${Loop}
!macroend

!macro RequireSpreadsheetsClosed directory
    !insertmacro RequireNotInUse "${directory}\runtime\python.exe"
    !insertmacro RequireNotInUse "$APPDATA\Microsoft\Excel\XLSTART\riskxl.xlam"
!macroend

Section
    ReadRegStr $1 HKCU "${UNINSTALL_KEY}" InstallLocation
    !insertmacro RequireSpreadsheetsClosed "$1"
    ${If} $1 != ""
    ${AndIf} ${FileExists} "$1\uninstall.exe"
        DetailPrint "Removing the earlier version"
        ClearErrors
        ExecWait '"$1\uninstall.exe" /S _?=$1' $0 ; _?= makes it run in place, so this waits.
        ${If} ${Errors}
        ${OrIf} $0 != 0
            !insertmacro AbortWithMessage ${EXIT_NOT_INSTALLED} "The version in $1 could not be \
                removed (exit code $0). Remove it in Settings > Apps, then run this again."
        ${EndIf}
        Delete "$1\uninstall.exe"
        RMDir "$1"
    ${EndIf}

    ; The uninstaller comes first, so that an interrupted installation can be removed.
    SetOutPath "$INSTDIR"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "riskxl"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegStr HKCU "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
    SetDetailsPrint textonly
    File /r "${PAYLOAD}/*"
    SetDetailsPrint both

    SetOutPath "$DOCUMENTS" ; The shortcut's working directory.
    CreateShortcut "$SMPROGRAMS\riskxl Command Prompt.lnk" "$SYSDIR\cmd.exe" \
        '/k set "PATH=$INSTDIR\bin;%PATH%"'
    SetOutPath "$INSTDIR"

    DetailPrint "Registering the add-in"
    nsExec::ExecToLog /TIMEOUT=${TIMEOUT_MILLISECONDS} '${RISKXL} addin install'
    Pop $0
    ${If} $0 != 0
        !insertmacro AbortWithMessage ${EXIT_ADDIN_FAILED} "riskxl's commands are installed, but \
            the add-in failed a check. The details give the cause and the remedy."
    ${EndIf}
SectionEnd

Section Uninstall
    !insertmacro RequireSpreadsheetsClosed "$INSTDIR"
    nsExec::ExecToLog /TIMEOUT=${TIMEOUT_MILLISECONDS} '${RISKXL} addin uninstall'
    Pop $0
    Delete "$APPDATA\Microsoft\Excel\XLSTART\riskxl.xlam" ; Even if the runtime is damaged.
    Delete "$SMPROGRAMS\riskxl Command Prompt.lnk"
    SetDetailsPrint textonly
    !include "${REMOVAL_SCRIPT}"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR" ; Only if it is empty.
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
    SetDetailsPrint both
SectionEnd
